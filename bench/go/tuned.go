package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// child says how to compare and set the fields that we hold on one kind.
type child struct {
	kind   string
	cached client.Object
	holds  func(live client.Object) bool
	set    func(live client.Object)
}

func childOf[T any, P interface {
	*T
	client.Object
}](kind string, holds func(P) bool, set func(P)) child {
	return child{kind, P(new(T)), func(o client.Object) bool { return holds(o.(P)) }, func(o client.Object) { set(o.(P)) }}
}

func childrenOf(site *Site, theme string) []child {
	labels := labelsOf(site)
	// What the server filled in does not count as a difference.
	covers := equality.Semantic.DeepDerivative
	deployment := appsv1.DeploymentSpec{
		Replicas: ptr.To[int32](2),
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name:  "web",
				Image: site.Spec.Image,
				Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
				EnvFrom: []corev1.EnvFromSource{{
					ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: site.Name}},
				}},
			}}},
		},
	}
	ports := []corev1.ServicePort{{Name: "http", Port: site.Spec.Port, TargetPort: intstr.FromString("http")}}
	backend := networkingv1.IngressServiceBackend{Name: site.Name, Port: networkingv1.ServiceBackendPort{Name: "http"}}
	rules := []networkingv1.IngressRule{{
		Host: site.Spec.Host,
		IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{
			Paths: []networkingv1.HTTPIngressPath{{
				Path: "/", PathType: ptr.To(networkingv1.PathTypePrefix), Backend: networkingv1.IngressBackend{Service: &backend},
			}},
		}},
	}}
	data := map[string]string{"GREETING": site.Spec.Greeting, "THEME": theme}
	return []child{
		childOf("ConfigMap",
			func(c *corev1.ConfigMap) bool { return covers(data, c.Data) },
			func(c *corev1.ConfigMap) { c.Data = data }),
		childOf("Deployment",
			func(d *appsv1.Deployment) bool { return covers(&deployment, &d.Spec) },
			func(d *appsv1.Deployment) { d.Spec = *deployment.DeepCopy() }),
		childOf("Service",
			func(s *corev1.Service) bool {
				return len(s.Spec.Ports) == 1 && s.Spec.Ports[0].Name == "http" && s.Spec.Ports[0].Port == site.Spec.Port &&
					s.Spec.Ports[0].TargetPort == ports[0].TargetPort && covers(labels, s.Spec.Selector)
			},
			func(s *corev1.Service) { s.Spec.Ports, s.Spec.Selector = ports, labelsOf(site) }),
		childOf("Ingress",
			func(i *networkingv1.Ingress) bool { return covers(rules, i.Spec.Rules) },
			func(i *networkingv1.Ingress) { i.Spec.Rules = rules }),
	}
}

// updateChanged compares each child with the cache, and writes only those that differ.
func (r *reconciler) updateChanged(ctx context.Context, site *Site, theme string) (waiting bool, err error) {
	for _, c := range childrenOf(site, theme) {
		isBehind, err := r.update(ctx, site, c)
		if err != nil {
			return false, err
		}
		waiting = waiting || isBehind
	}
	return waiting, nil
}

func (r *reconciler) update(ctx context.Context, site *Site, c child) (waiting bool, err error) {
	key := client.ObjectKeyFromObject(site)
	err = r.Get(ctx, key, c.cached)
	isMissing := apierrors.IsNotFound(err)
	if err != nil && !isMissing {
		return false, err
	}
	if !isMissing && c.holds(c.cached) && metav1.IsControlledBy(c.cached, site) {
		return false, nil
	}
	return r.once(version{c.kind, key, c.cached.GetResourceVersion()}, func() error {
		object := c.cached.DeepCopyObject().(client.Object)
		c.set(object)
		if isMissing {
			object.SetNamespace(site.Namespace)
			object.SetName(site.Name)
			object.SetLabels(labelsOf(site))
		}
		if err := ctrl.SetControllerReference(site, object, r.Scheme()); err != nil {
			return err
		}
		if isMissing {
			return r.Create(ctx, object)
		}
		return r.Update(ctx, object)
	})
}
