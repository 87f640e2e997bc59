apiVersion: ingress.k8s.ngrok.com/v1alpha1
kind: NgrokModuleSet
metadata:
  name: login
modules:
  oauth:
    google:
      emailAddresses: [old@example.com]
