# An Authorino that someone set up by hand, before there was a Kuadrant. The Kuadrant adopts it.
apiVersion: operator.authorino.kuadrant.io/v1beta1
kind: Authorino
metadata:
  name: authorino
spec:
  replicas: 3
  image: registry.example.com/authorino:patched
  listener:
    tls:
      enabled: false
  oidcServer:
    tls:
      enabled: false
