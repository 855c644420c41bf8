from django.urls import path
from django.views.generic import TemplateView

app_name = "datasets"
urlpatterns = [
    path("", TemplateView.as_view(template_name="base.html"), name="list"),
    path("<int:pk>/", TemplateView.as_view(template_name="base.html"), name="detail"),
]
