package main

import (
	"context"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	apps "k8s.io/client-go/applyconfigurations/apps/v1"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	meta "k8s.io/client-go/applyconfigurations/meta/v1"
	networking "k8s.io/client-go/applyconfigurations/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// applyAll leaves the comparing to the API server.
func (r *reconciler) applyAll(ctx context.Context, site *Site, theme string) (waiting bool, err error) {
	name, namespace := site.Name, site.Namespace
	labels := labelsOf(site)
	owner := meta.OwnerReference().WithAPIVersion(siteVersion.String()).WithKind("Site").WithName(name).
		WithUID(site.UID).WithController(true).WithBlockOwnerDeletion(true)
	container := core.Container().WithName("web").WithImage(site.Spec.Image).
		WithPorts(core.ContainerPort().WithName("http").WithContainerPort(8080)).
		WithEnvFrom(core.EnvFromSource().WithConfigMapRef(core.ConfigMapEnvSource().WithName(name)))
	port := core.ServicePort().WithName("http").WithPort(site.Spec.Port).WithTargetPort(intstr.FromString("http"))
	path := networking.HTTPIngressPath().WithPath("/").WithPathType(networkingv1.PathTypePrefix).
		WithBackend(networking.IngressBackend().WithService(
			networking.IngressServiceBackend().WithName(name).WithPort(networking.ServiceBackendPort().WithName("http"))))

	for _, child := range []runtime.ApplyConfiguration{
		core.ConfigMap(name, namespace).WithLabels(labels).WithOwnerReferences(owner).
			WithData(map[string]string{"GREETING": site.Spec.Greeting, "THEME": theme}),
		apps.Deployment(name, namespace).WithLabels(labels).WithOwnerReferences(owner).
			WithSpec(apps.DeploymentSpec().WithReplicas(2).WithSelector(meta.LabelSelector().WithMatchLabels(labels)).
				WithTemplate(core.PodTemplateSpec().WithLabels(labels).WithSpec(core.PodSpec().WithContainers(container)))),
		core.Service(name, namespace).WithLabels(labels).WithOwnerReferences(owner).
			WithSpec(core.ServiceSpec().WithSelector(labels).WithPorts(port)),
		networking.Ingress(name, namespace).WithLabels(labels).WithOwnerReferences(owner).
			WithSpec(networking.IngressSpec().WithRules(
				networking.IngressRule().WithHost(site.Spec.Host).WithHTTP(networking.HTTPIngressRuleValue().WithPaths(path)))),
	} {
		if err := r.Apply(ctx, child, client.FieldOwner("site"), client.ForceOwnership); err != nil {
			return false, err
		}
	}
	return false, nil
}
