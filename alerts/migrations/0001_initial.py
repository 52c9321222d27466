from django.db import migrations, models

import alerts.models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Cursor",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.BigIntegerField(default=0)),
                ("reviewed_at", models.FloatField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Line",
            fields=[
                ("target", models.CharField(max_length=63, primary_key=True, serialize=False)),
                ("holder", models.CharField(default="", max_length=32)),
                ("leased_until", models.FloatField(default=0)),
                ("paused_until", models.FloatField(default=0)),
                ("resend_at", models.FloatField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Silence",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("match", models.JSONField()),
                ("reason", models.TextField()),
                ("created_by", models.TextField()),
                ("created_at", models.FloatField()),
                ("expires_at", models.FloatField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("target", models.CharField(max_length=63)),
                ("finding_id", models.CharField(max_length=64)),
                ("finding", alerts.models.FindingField()),
                ("resolution", alerts.models.FindingField(null=True)),
                ("told", alerts.models.FindingField(null=True)),
                ("told_at", models.FloatField(default=0)),
                ("digest", models.CharField(default="", max_length=32)),
                ("waiting_since", models.FloatField(db_index=True, null=True)),
                ("flapping", models.BooleanField(default=False)),
                ("due_at", models.FloatField(db_index=True, null=True)),
            ],
            options={
                "indexes": [models.Index(fields=["target", "digest"], name="alerts_aler_target_d69fc6_idx")],
                "constraints": [models.UniqueConstraint(fields=("finding_id", "target"), name="one_alert_per_target")],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("message_id", models.CharField(default=alerts.models.new_message_id, max_length=32, unique=True)),
                ("target", models.CharField(max_length=63)),
                ("subject", models.CharField(max_length=64)),
                ("content", models.BinaryField()),
                (
                    "state",
                    models.CharField(
                        choices=[("pending", "Pending"), ("delivered", "Delivered"), ("failed", "Failed")],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("attempts", models.IntegerField(default=0)),
                ("last_error", models.TextField(default="")),
                ("created_at", models.FloatField()),
                ("next_attempt_at", models.FloatField(null=True)),
                ("failing_since", models.FloatField(null=True)),
                ("finished_at", models.FloatField(db_index=True, null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["state", "target", "next_attempt_at"], name="alerts_deli_state_e793e5_idx"),
                    models.Index(fields=["subject", "target", "state"], name="alerts_deli_subject_c185ef_idx"),
                ],
            },
        ),
    ]
