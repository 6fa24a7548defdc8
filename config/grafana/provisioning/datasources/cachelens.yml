# Leave this file out if Grafana has your Prometheus already, and put its uid in ../alerting/cachelens.yml.
apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      timeInterval: 15s # the scrape interval
