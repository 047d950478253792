apiVersion: v1
kind: Service
metadata:
  {{- include "chaperone.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "chaperone.selectorLabels" . | nindent 4 }}
  {{- /* The targets are names, so that old and new replicas are both reached while a port changes. */}}
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: metrics
      port: 8080
      targetPort: ops
