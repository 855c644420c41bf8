from importlib import import_module

from django.apps import AppConfig


class DatasetsConfig(AppConfig):
    name = "mrweb.datasets"

    def ready(self) -> None:
        import_module("mrweb.datasets.store")  # its receiver deletes a dataset's files
