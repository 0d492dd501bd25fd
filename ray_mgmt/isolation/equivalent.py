from console.equivalents.call import CLUSTER, plainly
from ray_mgmt.isolation import views
from ray_mgmt.isolation.schemas import NetworkTest

FORMS = [(views.network_test, plainly("POST", f"{CLUSTER}isolation/test/", NetworkTest))]
