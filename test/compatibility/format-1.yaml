# Objects as format 1 stores them. Every later version must read these: never edit this file.
# Each object is created in this order. PARENT_UID stands for the UID that the Kit is given.
apiVersion: test.throughline.dev/v1
kind: Kit
metadata:
  name: kit
  namespace: stored
  finalizers: [throughline.dev/kit]
spec: { held: ours }
status:
  observedGeneration: 1
  note: stored
  conditions:
    - {
        type: Synced,
        status: "True",
        reason: Synced,
        message: Every child is written.,
        observedGeneration: 1,
        lastTransitionTime: "2026-12-25T00:00:00Z",
      }
  throughline:
    v: 1
    controller: kit
    fields: [note]
    children:
      outside/Volume: [v1]
      v1/ConfigMap: [adopted, unlabelled]
      v1/Secret: [kit-kit-generated]
      v1/Service: [made]
---
apiVersion: v1
kind: Service
metadata:
  name: made
  namespace: stored
  labels: { throughline.dev/controller: kit, throughline.dev/owner: 180ed4b6ee7ede90b0fb }
  annotations:
    throughline.dev/record: '{"v":1,"controller":"kit","owner":"stored/kit","name":"made","fields":{"spec":{"ports":{"{\"port\":80,\"protocol\":\"TCP\"}":{"name":"h"},"{\"port\":81,\"protocol\":\"TCP\"}":{"name":"h"}}}}}'
  ownerReferences:
    [
      {
        apiVersion: test.throughline.dev/v1,
        kind: Kit,
        name: kit,
        uid: PARENT_UID,
        controller: true,
        blockOwnerDeletion: true,
      },
    ]
spec:
  ports: [{ name: http, port: 80 }, { name: ours, port: 81 }]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: adopted
  namespace: stored
  labels: { throughline.dev/controller: kit, throughline.dev/owner: 180ed4b6ee7ede90b0fb }
  annotations:
    throughline.dev/record: '{"v":1,"controller":"kit","owner":"stored/kit","name":"adopted","fate":"release","adopted":true,"fields":{"data":{"displacing":["h","theirs"],"..hidden":"h","defaulted":"d","given-back":"t"}}}'
data: { displacing: ours, .hidden: ours, defaulted: default, given-back: theirs }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: unlabelled
  namespace: stored
  annotations:
    throughline.dev/record: '{"v":1,"controller":"kit","owner":"stored/kit","name":"unlabelled","fate":"delete","fields":{}}'
---
apiVersion: v1
kind: Secret
metadata:
  name: kit-kit-generated
  namespace: stored
  labels: { throughline.dev/controller: kit, throughline.dev/owner: 180ed4b6ee7ede90b0fb }
  annotations:
    throughline.dev/record: '{"v":1,"controller":"kit","owner":"stored/kit","name":"kit-kit-generated","id":"throughline.dev/generated","fields":{"data":{"password":"h"}}}'
  ownerReferences:
    [
      {
        apiVersion: test.throughline.dev/v1,
        kind: Kit,
        name: kit,
        uid: PARENT_UID,
        controller: true,
        blockOwnerDeletion: true,
      },
    ]
data: { password: c3RvcmVkLXBhc3N3b3Jk }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: patched
  namespace: stored
  annotations:
    patch.throughline.dev/kit.180ed4b6ee7ede90b0fb: '{"v":1,"controller":"kit","owner":"stored/kit","fields":{"data":{"list":["e",["ours"]]}}}'
data: { list: "theirs,ours" }
---
apiVersion: outside
kind: Volume
metadata: { name: v1 }
mark: '{"throughline":1,"cluster":"stored-cluster","controller":"kit","owner":"stored/kit","id":"data","number":0,"at":1798156800000}'
properties: { zone: a }
