from django.urls import path

from mrweb.datasets import views

app_name = "datasets"
urlpatterns = [
    path("", views.index, name="list"),
    path("<int:pk>/", views.detail, name="detail"),
    path("<int:pk>/edit/", views.edit, name="edit"),
    path("<int:pk>/remove-file/", views.remove_file, name="remove_file"),
    path("<int:pk>/delete/", views.delete, name="delete"),
]
