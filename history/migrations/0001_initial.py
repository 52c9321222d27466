import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Cluster",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("name", models.TextField(unique=True)),
                ("origin", models.TextField(default="watch")),
                ("context", models.TextField(default="")),
                ("server", models.TextField(default="")),
                ("heartbeat_at", models.FloatField(null=True)),
                ("observed_from", models.FloatField(null=True)),
                ("observed_until", models.FloatField(null=True)),
                ("listed", models.BooleanField(default=False)),
                ("expired_before", models.FloatField(default=0)),
                ("tallies_since", models.JSONField(default=dict)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("holder", models.TextField(default="")),
                ("expires_at", models.FloatField(default=0)),
                ("bid_load", models.IntegerField(default=0)),
                ("bid_expires_at", models.FloatField(default=0)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="StoredFinding",
            fields=[
                ("document", models.BinaryField()),
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("rule", models.TextField()),
                ("kind", models.TextField()),
                ("controller", models.TextField()),
                ("summary", models.TextField()),
                ("severity", models.TextField()),
                ("state", models.TextField()),
                ("preexisting", models.BooleanField()),
                ("urgency", models.IntegerField()),
                ("opened_at", models.FloatField()),
                ("last_seen_at", models.FloatField()),
                ("resolved_at", models.FloatField(null=True)),
                ("acknowledged_at", models.FloatField(null=True)),
                ("acknowledged_by", models.TextField(db_default="")),
                ("cluster", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="history.cluster")),
            ],
        ),
        migrations.CreateModel(
            name="Shape",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("event", models.TextField()),
                ("is_write", models.BooleanField()),
                ("is_edit", models.BooleanField()),
                ("managers", models.JSONField()),
                ("fields", models.JSONField()),
                ("steps", models.BinaryField()),
                ("used_at", models.FloatField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Transition",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("document", models.BinaryField()),
                ("finding_id", models.TextField()),
                ("type", models.TextField()),
                ("time", models.FloatField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Replay",
            fields=[
                (
                    "finding",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="history.storedfinding",
                    ),
                ),
                ("moment", models.FloatField()),
                ("sealed", models.BooleanField()),
                ("observations", models.BinaryField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Episode",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("opened_at", models.FloatField()),
                ("resolved_at", models.FloatField(null=True)),
                ("severity", models.TextField()),
                ("summary", models.TextField()),
                (
                    "finding",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="episodes",
                        to="history.storedfinding",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Series",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("scope", models.TextField()),
                ("name", models.TextField()),
                ("metric", models.TextField()),
                ("label", models.TextField()),
                ("used_at", models.FloatField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="history.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source", models.TextField()),
                ("name", models.TextField()),
                ("state", models.TextField()),
                ("detail", models.TextField()),
                ("advice", models.TextField()),
                ("lag", models.FloatField(null=True)),
                ("since", models.FloatField()),
                ("updated_at", models.FloatField()),
                ("last_error", models.TextField(default="")),
                ("last_error_at", models.FloatField(null=True)),
                ("cluster", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="history.cluster")),
            ],
        ),
        migrations.CreateModel(
            name="StoredObject",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("digest", models.BigIntegerField(unique=True)),
                ("group", models.TextField()),
                ("kind", models.TextField()),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                ("api_version", models.TextField(db_default="")),
                ("uid", models.TextField(db_default="", db_index=True)),
                ("labels_json", models.TextField(db_default="{}")),
                ("partial", models.BooleanField(db_default=False)),
                ("health", models.TextField(db_default="unknown")),
                ("health_reason", models.TextField(db_default="")),
                ("first_seen_at", models.FloatField()),
                ("health_since", models.FloatField(null=True)),
                ("edited_at", models.FloatField(null=True)),
                ("preexisting", models.BooleanField(db_default=False)),
                ("deleted_at", models.FloatField(null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="history.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "object", "stamp", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("stamp", models.BigIntegerField()),
                ("whole", models.BooleanField()),
                ("data", models.BinaryField()),
                ("thinned", models.IntegerField(null=True)),
                ("thinned_from", models.BigIntegerField(null=True)),
                (
                    "shape",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="history.shape",
                    ),
                ),
                (
                    "object",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="history.storedobject",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ReconcileCount",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "object",
                        "minute",
                        "source",
                        "outcome",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("minute", models.IntegerField()),
                ("source", models.TextField()),
                ("outcome", models.TextField()),
                ("count", models.BigIntegerField()),
                (
                    "object",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="history.storedobject",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Ownership",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "object", "owner_uid", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("owner_uid", models.TextField(db_index=True)),
                (
                    "object",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="history.storedobject",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "finding", "object", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "finding",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="members",
                        to="history.storedfinding",
                    ),
                ),
                (
                    "object",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="memberships",
                        to="history.storedobject",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Convergence",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "object", "edited_at", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("edited_at", models.FloatField()),
                ("generation", models.BigIntegerField()),
                ("observed_at", models.FloatField(null=True)),
                ("healthy_at", models.FloatField(null=True)),
                ("writes", models.IntegerField()),
                (
                    "object",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="history.storedobject",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ConditionSpan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField()),
                ("type", models.TextField()),
                ("repeat", models.IntegerField()),
                ("status", models.TextField()),
                ("reason", models.TextField()),
                ("message", models.TextField()),
                ("start", models.FloatField()),
                ("end", models.FloatField(null=True)),
                ("observed", models.BooleanField()),
                ("claimed_at", models.FloatField(null=True)),
                ("last_claimed_at", models.FloatField(null=True)),
                ("restamps", models.IntegerField()),
                (
                    "object",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="history.storedobject",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Busiest",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "metric",
                        "step",
                        "bucket",
                        "object",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("metric", models.TextField()),
                ("step", models.IntegerField()),
                ("bucket", models.BigIntegerField()),
                ("count", models.BigIntegerField()),
                (
                    "object",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="history.storedobject",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Activity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("time", models.FloatField()),
                ("what", models.TextField()),
                ("source", models.TextField()),
                ("outcome", models.TextField()),
                ("actor", models.TextField()),
                ("message", models.TextField()),
                ("count", models.BigIntegerField()),
                ("duration", models.FloatField(null=True)),
                (
                    "object",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="history.storedobject",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "series", "step", "bucket", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("bucket", models.BigIntegerField()),
                ("value", models.FloatField()),
                ("step", models.IntegerField()),
                (
                    "series",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="history.series",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Watch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.TextField()),
                ("namespace", models.TextField()),
                ("api_version", models.TextField()),
                ("resource_version", models.TextField()),
                ("cluster", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="history.cluster")),
            ],
        ),
        migrations.CreateModel(
            name="Workflow",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("key", models.TextField(db_index=True)),
                ("dialect", models.TextField()),
                ("name", models.TextField()),
                ("namespace", models.TextField()),
                ("state", models.TextField()),
                ("updated_at", models.FloatField()),
                ("document", models.BinaryField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="history.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WriteCount",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "object", "minute", "shape", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("first", models.BigIntegerField()),
                ("last", models.BigIntegerField()),
                ("minute", models.IntegerField()),
                ("count", models.IntegerField()),
                (
                    "object",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="history.storedobject",
                    ),
                ),
                (
                    "shape",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="history.shape",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Controller",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("source", models.TextField()),
                ("framework", models.TextField()),
                ("kind", models.TextField()),
                ("managers", models.JSONField()),
                ("first_seen_at", models.FloatField()),
                ("last_seen_at", models.FloatField()),
                ("queue_depth", models.FloatField(null=True)),
                ("active_workers", models.FloatField(null=True)),
                ("max_workers", models.FloatField(null=True)),
                ("cluster", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="history.cluster")),
            ],
            options={
                "unique_together": {("cluster", "name")},
            },
        ),
        migrations.CreateModel(
            name="Gap",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.TextField()),
                ("namespace", models.TextField()),
                ("start", models.FloatField()),
                ("end", models.FloatField(null=True)),
                ("reason", models.TextField()),
                ("cluster", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="history.cluster")),
            ],
            options={
                "unique_together": {("cluster", "kind", "namespace", "start")},
            },
        ),
        migrations.AddIndex(
            model_name="storedfinding",
            index=models.Index(fields=["urgency", "opened_at", "id"], name="finding_by_urgency"),
        ),
        migrations.AlterUniqueTogether(
            name="episode",
            unique_together={("finding", "opened_at")},
        ),
        migrations.AddIndex(
            model_name="series",
            index=models.Index(fields=["scope", "name"], name="series_by_name"),
        ),
        migrations.AlterUniqueTogether(
            name="source",
            unique_together={("cluster", "source", "name")},
        ),
        migrations.AddIndex(
            model_name="storedobject",
            index=models.Index(fields=["kind", "namespace", "name", "id"], name="object_by_name"),
        ),
        migrations.AddIndex(
            model_name="storedobject",
            index=models.Index(
                fields=["cluster", "deleted_at", "kind", "group", "health", "api_version"], name="census"
            ),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(
                condition=models.Q(("thinned__isnull", False)), fields=["object", "stamp"], name="thinned"
            ),
        ),
        migrations.AddIndex(
            model_name="conditionspan",
            index=models.Index(fields=["object", "end"], name="span_by_object"),
        ),
        migrations.AddIndex(
            model_name="activity",
            index=models.Index(fields=["object", "time"], name="activity_by_object"),
        ),
        migrations.AlterUniqueTogether(
            name="watch",
            unique_together={("cluster", "kind", "namespace")},
        ),
        migrations.AlterUniqueTogether(
            name="workflow",
            unique_together={("cluster", "key")},
        ),
    ]
