apiVersion: 1
providers:
  - name: cachelens
    folder: cachelens
    type: file
    options:
      path: /usr/share/cachelens/grafana/dashboards
