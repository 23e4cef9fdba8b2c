# Use it as the base of a kustomization of your own. See docs/operations/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespaces.yaml
  - rbac.yaml
  - network-policy.yaml
  - server.yaml
configMapGenerator:
  - name: shellyard
    namespace: shellyard
    literals:
      - SHELLYARD_RUNTIME=kubernetes
      - SHELLYARD_NAMESPACE=shellyard-sandboxes
      - SHELLYARD_ALLOWED_HOSTS=shellyard,shellyard.shellyard,shellyard.shellyard.svc,shellyard.shellyard.svc.cluster.local
      # With the pause before it and the clean-up after it, this must fit in terminationGracePeriodSeconds.
      - SHELLYARD_DRAIN_MS=120000
