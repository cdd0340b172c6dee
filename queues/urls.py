from queues.api.urls import urlpatterns as api
from queues.web.sign_in import urlpatterns as sign_in
from queues.web.urls import urlpatterns as pages

app_name = "queues"
urlpatterns = [*api, *sign_in, *pages]
