apiVersion: 1
providers:
  - name: flowgauge
    type: file
    options: { path: /dashboards }
