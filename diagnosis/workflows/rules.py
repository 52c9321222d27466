"""The rules of this package, in the order in which they run."""

from diagnosis.context import Context
from diagnosis.rule import Rule
from diagnosis.workflows.atlas import Atlas
from diagnosis.workflows.blocked import BlockedNode
from diagnosis.workflows.dialects.argo.workflows import ArgoWorkflows
from diagnosis.workflows.dialects.argocd import ArgoCd
from diagnosis.workflows.dialects.cert_manager import CertManager
from diagnosis.workflows.dialects.crossplane import Crossplane
from diagnosis.workflows.dialects.declared import Declared
from diagnosis.workflows.dialects.flux import Flux
from diagnosis.workflows.dialects.josdk.log import JosdkLog
from diagnosis.workflows.dialects.josdk.reader import Josdk
from diagnosis.workflows.dialects.owners import Owners
from diagnosis.workflows.dialects.tekton import Tekton
from diagnosis.workflows.order import OrderViolation


def workflow_rules(context: Context) -> list[Rule]:
    josdk = Josdk(context)
    declared = Declared(context, josdk)
    runs = ArgoWorkflows(context), Tekton(context), ArgoCd(context)
    # The first of these that knows an object reads it, so ownership comes last.
    of_objects = Flux(context), CertManager(context), Crossplane(context), Owners(context, runs)
    for dialect in of_objects:
        dialect.peers = of_objects
    atlas = Atlas(context, (josdk, declared, *runs, *of_objects))
    log = JosdkLog(context, atlas, josdk, declared)
    return [log, atlas, OrderViolation(context, atlas), BlockedNode(context, atlas, josdk)]
