"""Gathers logged steps into passes, and finds those in which a node ran beside a parent that was not ready."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from diagnosis.context import Context
from diagnosis.objects import GroupKind, ObjectKey
from diagnosis.observations.base import Observation
from diagnosis.observations.logs import NodeLogged, OperatorStarted, Reconciled
from diagnosis.reconciles.kinds import Kinds
from diagnosis.rule import Rule
from diagnosis.workflows.atlas import Atlas, Breach, Place
from diagnosis.workflows.dialect import Dialect
from diagnosis.workflows.dialects.josdk.learning import Learnt
from diagnosis.workflows.dialects.josdk.passes import Pass, declares, read_pass
from diagnosis.workflows.dialects.josdk.reader import Josdk
from diagnosis.workflows.graph import EarlyRun, Node, State

_UNREADY: tuple[State, ...] = ("not-ready", "failed")
_MOST_STEPS = 100_000  # of passes whose end was never logged


class JosdkLog(Rule):
    interval = 3600.0

    def __init__(self, context: Context, atlas: Atlas, josdk: Josdk, declared: Dialect) -> None:
        super().__init__(context)
        self._atlas, self._josdk, self._declared = atlas, josdk, declared
        self._kinds = Kinds(context)
        self._steps: defaultdict[tuple[str, ...], list[NodeLogged]] = defaultdict(list)
        self._step_count = 0
        self._workflows: defaultdict[str, Learnt] = defaultdict(Learnt)
        self._doubtful: defaultdict[Learnt, deque[tuple[ObjectKey, Pass]]] = defaultdict(lambda: deque(maxlen=256))

    def on_observation(self, observation: Observation) -> None:
        if type(observation) is NodeLogged and observation.name:
            if self._step_count >= _MOST_STEPS:
                self._steps.clear()
                self._step_count = 0
            self._steps[observation.controller, observation.namespace, observation.name].append(observation)
            self._step_count += 1
        elif type(observation) is Reconciled and (self._steps or observation.failed_nodes):
            steps = self._steps.pop((observation.controller, observation.namespace, observation.name), [])
            steps += self._steps.pop(("", observation.namespace, observation.name), ())
            self._step_count -= len(steps)
            if observation.name and (steps or observation.failed_nodes):
                self._take(steps, observation)
        elif type(observation) is OperatorStarted and observation.framework == "josdk":
            self._workflows[observation.controller].restart(observation.version)

    def _take(self, steps: list[NodeLogged], end: Reconciled) -> None:
        kind = self._kind(end, [step.node for step in steps] or list(end.failed_nodes))
        subject = ObjectKey(*kind, end.namespace, end.name)
        workflow = self._workflows[end.controller or str(kind)]
        declarations = self.context.config.workflows
        workflow.declared = [node for each in declarations if each.primary.group_kind == kind for node in each.nodes]
        done = read_pass(steps, end, workflow.names, workflow.declared)
        if kind.kind and (nameless := subject._replace(group="", kind="")) in workflow.subjects:
            self._josdk.forget(nameless)
            self._touch([nameless])
        self._josdk.latest[subject] = workflow, done
        workflow.subjects.add(subject)
        has_learnt = workflow.learn(done)
        self._touch(workflow.subjects if has_learnt else [subject])
        # An edge that is learnt now also convicts the passes before it.
        passes = [*self._doubtful[workflow], (subject, done)] if has_learnt else [(subject, done)]
        for each in passes:
            self._convict(workflow, *each, now=end.time)
        if done.started and done.named(*_UNREADY):
            self._doubtful[workflow].append((subject, done))

    def _kind(self, end: Reconciled, classes: Sequence[str]) -> GroupKind:
        named = self._kinds.named(end.kind, end.group) if end.kind else None
        for workflow in () if named else self.context.config.workflows:
            has_class = any(declares(node, each) for node in workflow.nodes for each in classes)
            if workflow.primary.kind == end.kind or (has_class and not end.kind):
                return workflow.primary.group_kind
        if end.kind:
            return named or GroupKind(end.group, end.kind)
        guess = self._kinds.of_controller(end.controller) or self._kinds.of_object(end.namespace, end.name)
        return guess or GroupKind("", "")

    def _place(self, subject: ObjectKey) -> Place:
        is_declared = subject.group_kind in self._declared.kinds and self.context.inventory.get(subject)
        return Place(self._declared if is_declared else self._josdk, subject)

    def _touch(self, subjects: Iterable[ObjectKey]) -> None:
        for subject in subjects:
            self._atlas.touch(Place(self._josdk, subject))
            self._atlas.touch(self._place(subject))

    def _convict(self, workflow: Learnt, subject: ObjectKey, done: Pass, *, now: float) -> None:
        unready = set(done.named(*_UNREADY))
        if not unready:
            return
        parents = workflow.parents()
        for name, time in done.started.items():
            evident = unready.intersection([*parents[name], workflow.sole_suspects.get(name)])
            hunches = workflow.overtaken(name, done) if parents[name] and not evident else []
            for parent in sorted([*evident, *hunches]):
                is_evident = parent in evident
                if done.convicted.get((name, parent)) not in (True, is_evident):
                    done.convicted[name, parent] = is_evident
                    guessed = [] if parent in parents[name] else [parent]
                    node = Node(name, name, "running", suspected=frozenset(guessed))
                    state, message = done.outcomes[parent]
                    run = EarlyRun(time, node, Node(parent, parent, state, message), now, "logs")
                    declaration = workflow.declaration(subject.group_kind, {name: guessed}) if guessed else ""
                    self._atlas.report(Breach(self._place(subject), "", run, declaration, is_hunch=not is_evident))
