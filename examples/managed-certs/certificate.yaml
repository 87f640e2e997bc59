# Add a domain while the Ingress uses this: a new certificate takes over, and HTTPS never stops.
apiVersion: networking.gke.io/v1
kind: ManagedCertificate
metadata:
  name: tools
spec:
  domains:
    - a.example.com
    - b.example.com
