from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "mrweb.runs"

    def ready(self) -> None:
        from mrweb.runs import retention  # noqa: F401 (its receiver deletes a run's folder)
