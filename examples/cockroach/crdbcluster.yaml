apiVersion: crdb.cockroachlabs.com/v1alpha1
kind: CrdbCluster
metadata:
  name: orders
spec:
  additionalLabels:
    team: shop
  ingress:
    sql:
      host: sql.example.com
      tls:
        - secretName: sql-2025
  # The rest is for the database itself, which this controller does not run. Status names these as having no effect.
  nodes: 3
  tlsEnabled: true
  image:
    name: cockroachdb/cockroach:v21.2.10
  dataStore:
    pvc:
      spec:
        accessModes: [ReadWriteOnce]
        volumeMode: Filesystem
        resources:
          requests:
            storage: 1Gi
