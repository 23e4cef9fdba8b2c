apiVersion: v1
kind: ServiceAccount
metadata:
  name: shellyard
  namespace: shellyard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shellyard
  namespace: shellyard-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  # An exec over a WebSocket is a `get`. Newer API servers ask for `create` too.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # The namespace is named as each pod's owner, since EKS applies no NetworkPolicy to a pod without one.
  # A Role gives this right only to its own namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shellyard
  namespace: shellyard-sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shellyard
subjects:
  - kind: ServiceAccount
    name: shellyard
    namespace: shellyard
