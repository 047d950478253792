{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- if .Values.image.digest }}
{{- $image = printf "%s@%s" .Values.image.repository .Values.image.digest }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "chaperone.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A replica that fails soon after it turns ready, as on becoming leader, must not have replaced a good one yet.
  minReadySeconds: 10
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- if .Values.hostNetwork }}
      # Two replicas cannot share a node's ports. With no spare node, a new one can start only where an old one has gone.
      maxSurge: 0
      maxUnavailable: 1
      {{- else }}
      maxSurge: 1
      maxUnavailable: 0
      {{- end }}
  selector:
    matchLabels:
      {{- include "chaperone.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "chaperone.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: chaperone
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- if or .Values.dnsPolicy .Values.hostNetwork }}
      dnsPolicy: {{ .Values.dnsPolicy | default "ClusterFirstWithHostNet" }}
      {{- end }}
      # Covers the shutdown delay and the requests in flight after it.
      terminationGracePeriodSeconds: {{ add (int .Values.shutdownDelay) 25 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "chaperone.selectorLabels" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: chaperone
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "chaperone.args" . | nindent 12 }}
          {{- with include "chaperone.env" . | fromJsonArray }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            {{- range $name, $port := include "chaperone.ports" . | fromJson }}
            - name: {{ $name }}
              containerPort: {{ $port }}
              {{- if $.Values.hostNetwork }}
              hostPort: {{ $port }}
              {{- end }}
            {{- end }}
          # The port opens once the API server has answered, which the server waits a minute for.
          startupProbe:
            httpGet:
              path: /healthz
              port: ops
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 40
          readinessProbe:
            httpGet:
              path: /readyz
              port: ops
            periodSeconds: 5
            timeoutSeconds: 3
          # Patient, because restarting a busy replica only makes it list the cluster again.
          livenessProbe:
            httpGet:
              path: /healthz
              port: ops
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $field := list "resources" "securityContext" }}
          {{- with get $.Values $field }}
          {{- dict $field . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
      {{- if .Values.certManager.enabled }}
          volumeMounts:
            - name: tls
              mountPath: /etc/chaperone/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: chaperone-cert-manager-tls
      {{- end }}
