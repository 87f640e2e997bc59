apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: tools
  annotations:
    networking.gke.io/managed-certificates: tools
spec:
  defaultBackend:
    service:
      name: tools
      port:
        number: 80
