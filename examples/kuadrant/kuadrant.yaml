apiVersion: kuadrant.io/v1beta1
kind: Kuadrant
metadata:
  name: kuadrant
  annotations:
    # What becomes of a field that is removed from here: layered (the default), keep or exclusive.
    throughline.dev/ownership: layered
spec:
  authorino:
    replicas: 2
    tracing:
      endpoint: http://jaeger:14268/api/traces
      insecure: true
      tags:
        env: test
