# The pods need the secret harrier-tls, with the files from `harrier init`. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - centrals.yaml
  - workers.yaml
images:
  - name: harrier
    newName: harrier # your registry's name for the image of deploy/Dockerfile
    newTag: latest
