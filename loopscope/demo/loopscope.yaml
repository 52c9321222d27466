# The demo's configuration.
rules:
  # These faults happen once in their recordings, and their findings would resolve a few minutes later.
  empty-write: {quiet: 365d}
  order-violation: {quiet: 365d}
  stale-read: {quiet: 365d}
retention: {maxAge: 6h, maxSize: 256MiB}
workflows:
  - primary: {group: auth.example.com, kind: TokenIssuer}
    nodes:
      - name: Alpha
        object: {apiVersion: v1, kind: Secret, name: "{name}-alpha"}
        readyWhen: "has(self.data) && 'key' in self.data"
      - name: Beta
        object: {apiVersion: v1, kind: Secret, name: "{name}-beta"}
        readyWhen: "has(self.data) && 'key' in self.data"
      - name: Gamma
        object: {apiVersion: v1, kind: Secret, name: "{name}-jwt"}
        dependsOn: [Alpha, Beta]
