"""A real etcd and kube-apiserver on loopback. There is no kubelet, so Pods stay Pending."""

import json
import os
import secrets
import ssl
import subprocess

import httpx

from tests.support.programs import Process, find_program, free_port, wait_until

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": ["system:apiserver"]},
        {"level": "Metadata", "verbs": ["create", "update", "patch", "delete"]},
    ],
}


def _go_server(command, log):
    """With one thread and fewer collections, each takes a third less CPU to start."""
    return Process(command, log, env=os.environ | {"GOMAXPROCS": "1", "GOGC": "400"})


class ControlPlane:
    """`kubeconfig` and `api` are an admin's. The user of `viewer_kubeconfig`, "viewer", starts with no rights."""

    def __init__(self, folder, *apiserver_flags):
        self.folder = folder
        self.url = f"https://127.0.0.1:{free_port()}"
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self.certificate = folder / "certs/apiserver.crt"
        self.audit_log = folder / "audit.log"
        self.admin_token, self.viewer_token = secrets.token_hex(), secrets.token_hex()
        self.kubeconfig = self.write_kubeconfig("kubeconfig", {"token": self.admin_token})
        self.viewer_kubeconfig = self.write_kubeconfig("viewer.kubeconfig", {"token": self.viewer_token})
        self.etcd, self.apiserver = self._etcd(), self._apiserver(apiserver_flags)
        self.controller_manager = self.api = None

    @classmethod
    def attach(cls, kubeconfig):
        """A client of one that another process runs."""
        plane, config = cls.__new__(cls), json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        plane.kubeconfig, plane.url, plane.certificate = kubeconfig, cluster["server"], cluster["certificate-authority"]
        plane.admin_token = config["users"][0]["user"]["token"]
        plane.api = plane.client()
        return plane

    def __enter__(self):
        try:
            self.etcd.start()
            self.start_apiserver()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in filter(None, (self.controller_manager, self.apiserver, self.etcd)):
            process.kill()
        if self.api:
            self.api.close()

    def start_apiserver(self):
        """Also starts it again, on the same data, after `apiserver.kill()`."""
        self.apiserver.start()
        wait_until(self._is_ready, lambda: f"kube-apiserver:\n{self.apiserver.output[-2000:]}", timeout=180)

    def start_controllers(self):
        """Start kube-controller-manager and return the URL of its metrics."""
        port = free_port()
        flags = [
            f"--kubeconfig={self.kubeconfig}",
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            "--authorization-always-allow-paths=/healthz,/metrics",
            f"--service-account-private-key-file={self.folder}/sa.key",
        ]
        command = [find_program("kube-controller-manager"), *flags]
        self.controller_manager = _go_server(command, self.folder / "controllers.log").start()
        return f"https://127.0.0.1:{port}/metrics"

    def client(self, manager="test"):
        """An admin client whose writes are recorded under this field manager."""
        headers = {"Authorization": f"Bearer {self.admin_token}", "User-Agent": manager}
        verify = ssl.create_default_context(cafile=self.certificate)
        return httpx.Client(base_url=self.url, headers=headers, verify=verify, timeout=60, trust_env=False)

    def write_kubeconfig(self, name, user, server=None):
        cluster = {"server": server or self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "user", "user": user}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "user"}}],
            "current-context": "local",
        }
        (self.folder / name).write_text(json.dumps(config))
        return self.folder / name

    def create(self, path, obj):
        response = self.api.post(path, json=obj)
        assert response.is_success, response.text
        return response.json()

    def patch(self, path, patch, manager="test"):
        headers = {"Content-Type": "application/merge-patch+json"}
        response = self.api.patch(path, json=patch, params={"fieldManager": manager}, headers=headers)
        assert response.is_success, response.text
        return response.json()

    def create_namespace(self, name):
        return self.create("/api/v1/namespaces", {"metadata": {"name": name}})

    def install_crd(self, group, kind, namespace="default"):
        """Install a schemaless kind with the status subresource, if it is new. Returns the path of its objects."""
        plural = f"{kind.lower()}s"
        version = {
            "name": "v1",
            "served": True,
            "storage": True,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        }
        spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]}
        response = self.api.post(CRDS, json={"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
        assert response.is_success or response.json()["reason"] == "AlreadyExists", response.text
        path = f"/apis/{group}/v1/namespaces/{namespace}/{plural}"
        wait_until(lambda: self.api.get(path).is_success, f"{kind} to be served")
        return path

    def _is_ready(self):
        assert self.apiserver.popen.poll() is None, self.apiserver.output[-2000:]
        try:
            self.api = self.api or self.client()
            return self.api.get("/readyz").is_success and self.api.get("/api/v1/namespaces/default").is_success
        except (httpx.TransportError, OSError):
            return False

    def _etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        flags = [
            f"--data-dir={self.folder}/etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]
        return _go_server([find_program("etcd"), *flags], self.folder / "etcd.log")

    def _apiserver(self, extra_flags):
        folder = self.folder
        new_key = [find_program("openssl"), "ecparam", "-name", "prime256v1", "-genkey", "-noout"]
        subprocess.run([*new_key, "-out", folder / "sa.key"], check=True, capture_output=True)
        (folder / "tokens.csv").write_text(f"{self.admin_token},admin,1,system:masters\n{self.viewer_token},viewer,2\n")
        (folder / "audit.yaml").write_text(json.dumps(_AUDIT_POLICY))
        flags = [
            f"--etcd-servers={self.etcd_url}",
            f"--cert-dir={folder}/certs",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.url.rpartition(':')[2]}",
            f"--token-auth-file={folder}/tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={folder}/sa.key",
            f"--service-account-signing-key-file={folder}/sa.key",
            f"--service-account-issuer={self.url}",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--disable-admission-plugins=ServiceAccount",
            f"--audit-policy-file={folder}/audit.yaml",
            f"--audit-log-path={self.audit_log}",
        ]
        return _go_server([find_program("kube-apiserver"), *flags, *extra_flags], folder / "apiserver.log")
