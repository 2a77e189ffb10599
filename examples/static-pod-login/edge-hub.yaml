apiVersion: v1
kind: Pod
metadata:
  name: edge-hub
  namespace: kube-system
spec:
  hostNetwork: true
  containers:
    - name: hub
      image: registry.example.com/edge/hub:1.7
