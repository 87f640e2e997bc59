# Refuses a change of a ManagedCertificate's domains, for those who would rather create a second object than rotate.
# It needs Kubernetes 1.30. Give the binding a namespaceSelector to hold only some namespaces to it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: managed-certs-refuse-domain-edits
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [networking.gke.io]
        apiVersions: ["*"]
        resources: [managedcertificates]
        operations: [UPDATE]
  variables:
    - name: before
      expression: "has(oldObject.spec) && has(oldObject.spec.domains) ? oldObject.spec.domains : []"
    - name: after
      expression: "has(object.spec) && has(object.spec.domains) ? object.spec.domains : []"
  validations:
    # A reordering is no change, and an object without domains has no certificate to protect.
    - expression: size(variables.before) == 0 || sets.equivalent(variables.before, variables.after)
      message: >-
        spec.domains cannot be changed. Create another ManagedCertificate, name both on the Ingress,
        and delete this one once the new one is Active.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: managed-certs-refuse-domain-edits
spec:
  policyName: managed-certs-refuse-domain-edits
  validationActions: [Deny]
