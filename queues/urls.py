from queues.api.urls import urlpatterns as api
from queues.web.urls import urlpatterns as pages

app_name = "queues"
urlpatterns = [*api, *pages]
