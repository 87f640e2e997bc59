# What format 1 stores for the controller in hosts.ts, after one replacement. Never edit this file.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  namespace: grouped
  labels:
    edition: "2"
  annotations:
    status.throughline.dev/hosts: '{"observedGeneration":1,"conditions":[{"type":"Synced","status":"True","reason":"Synced","message":"Every child is written.","lastTransitionTime":"2026-12-25T15:47:16Z","observedGeneration":1},{"type":"Ready","status":"True","reason":"Ready","message":"Every child is written and ready.","lastTransitionTime":"2026-12-25T15:47:16Z","observedGeneration":1},{"type":"Effective","status":"True","reason":"Effective","message":"No setting is without effect.","lastTransitionTime":"2026-12-25T15:47:16Z","observedGeneration":1},{"type":"Served","status":"True","reason":"Served","message":"shop.example.com","lastTransitionTime":"2026-12-25T15:47:16Z","observedGeneration":1}],"v":1,"children":{"v1/Secret":["4199e2b6f116-hosts-generated","login"],"v1/ConfigMap":["settings-d82511"],"apps/v1/Deployment":["web"]},"groups":["shop.example.com"],"fields":["loadBalancer"],"types":["Served"]}'
  finalizers:
    - throughline.dev/hosts
spec:
  rules:
    - host: shop.example.com
status:
  loadBalancer:
    ingress:
      - hostname: shop.example.com
---
apiVersion: v1
kind: Secret
metadata:
  name: 4199e2b6f116-hosts-generated
  namespace: grouped
  labels:
    throughline.dev/controller: hosts
    throughline.dev/owner: 4a1f553f644dfbf2b174
  annotations:
    throughline.dev/record: '{"v":1,"controller":"hosts","owner":"grouped/shop.example.com","name":"4199e2b6f116-hosts-generated","id":"throughline.dev/generated","fate":"delete","fields":{"data":{"password":"h"}}}'
data:
  password: c3RvcmVkLXBhc3N3b3Jk
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: grouped
  labels:
    throughline.dev/controller: hosts
    throughline.dev/owner: 4a1f553f644dfbf2b174
  annotations:
    throughline.dev/record: '{"v":1,"controller":"hosts","owner":"grouped/shop.example.com","name":"login","fate":"keep","fields":{"data":{"password":"h"}}}'
data:
  password: c3RvcmVkLXBhc3N3b3Jk
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings-d82511
  namespace: grouped
  labels:
    throughline.dev/controller: hosts
    throughline.dev/owner: 4a1f553f644dfbf2b174
  annotations:
    throughline.dev/record: '{"v":1,"controller":"hosts","owner":"grouped/shop.example.com","name":"settings-d82511","successor":{"of":"settings","number":1},"fate":"delete","fields":{"immutable":"h","data":{"edition":"h"}}}'
immutable: true
data:
  edition: "2"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: grouped
  labels:
    throughline.dev/controller: hosts
    throughline.dev/owner: 4a1f553f644dfbf2b174
  annotations:
    throughline.dev/record: '{"v":1,"controller":"hosts","owner":"grouped/shop.example.com","name":"web","fate":"delete","fields":{"spec":{"selector":"hca7be3a2","template":{"metadata":{"labels":{"app":"h"},"annotations":{"throughline.dev/config":"h"}},"spec":{"containers":{"{\"name\":\"web\"}":{"image":"h","args":"hc479c35e"}}}}}}}'
spec:
  replicas: 1
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
      annotations:
        throughline.dev/config: bfaa353f138e
    spec:
      containers:
        - name: web
          image: example.com/web:1
          args:
            - shop.example.com
            - settings-d82511
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          imagePullPolicy: IfNotPresent
      restartPolicy: Always
      terminationGracePeriodSeconds: 30
      dnsPolicy: ClusterFirst
      securityContext: {}
      schedulerName: default-scheduler
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 25%
      maxSurge: 25%
  revisionHistoryLimit: 10
  progressDeadlineSeconds: 600
