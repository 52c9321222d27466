import time

from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("role", models.CharField(choices=[("viewer", "Viewer"), ("admin", "Admin")], max_length=10)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.FloatField(default=time.time)),
                ("expires_at", models.FloatField(null=True)),
            ],
        ),
    ]
