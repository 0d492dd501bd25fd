from django.contrib.auth.views import LogoutView
from django.urls import path
from django.views.generic import RedirectView

from console.core.routes import CLUSTER
from console.user_management import sign_in_views
from console.user_management.audit import views as audit_api
from console.user_management.audit import views as audit_views
from console.user_management.device_login import api as device_api
from console.user_management.device_login import views as device_views
from console.user_management.oidc import views as oidc_views
from console.user_management.users import account_api, account_views
from console.user_management.users import api as people_api
from console.user_management.users import views as people_views

urlpatterns = [
    path("sign-in/", sign_in_views.SignIn.as_view(), name="sign-in"),
    path("sign-in/<str:secret>/", sign_in_views.sign_in_link, name="sign-in-link"),
    path("invitation/<str:secret>/", sign_in_views.invitation, name="invitation"),
    path("oidc/sign-in/", oidc_views.begin, name="oidc-sign-in"),
    path("oidc/callback/", oidc_views.finish, name="oidc-return"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("account/password/", account_views.password, name="password"),
    # The admin panel's own page for this would leave no audit record.
    path("admin/password_change/", RedirectView.as_view(pattern_name="password")),
    path("account/device/", device_views.confirm, name="device-login"),
    path("account/tokens/", account_views.tokens, name="tokens"),
    path("account/tokens/<int:id>/revoke/", account_views.revoke, name="token-revoke"),
    path("people/", people_views.users, name="users"),
    path("people/users/new/", people_views.new_user, name="user-new"),
    path("people/users/<int:id>/", people_views.user, name="user"),
    path("people/users/<int:id>/link/", people_views.invite, name="user-invite"),
    path("people/users/<int:id>/tokens/", account_views.tokens, name="user-tokens"),
    path("people/users/<int:id>/delete/", people_views.delete_user, name="user-delete"),
    path("people/service-accounts/", people_views.service_accounts, name="service-accounts"),
    path("people/service-accounts/new/", people_views.new_service_account, name="service-account-new"),
    path("people/teams/", people_views.teams, name="teams"),
    path("people/teams/new/", people_views.team, name="team-new"),
    path("people/teams/<int:id>/", people_views.team, name="team"),
    path("people/teams/<int:id>/delete/", people_views.delete_team, name="team-delete"),
    path("people/grants/", people_views.grants, name="grants"),
    path("people/grants/new/", people_views.new_grant, name="grant-new"),
    path("people/grants/<int:id>/remove/", people_views.remove_grant, name="grant-remove"),
    path("audit/", audit_views.audit, name="audit"),
]

api_urlpatterns = [
    path("account/", account_api.Account.as_view()),
    path("account/password/", account_api.Password.as_view()),
    path("account/device/", device_api.Decision.as_view()),
    path("login/", device_api.Start.as_view()),
    path("login/token/", device_api.Token.as_view()),
    path("tokens/", account_api.TokenList.as_view()),
    path("tokens/<int:id>/", account_api.TokenDetail.as_view()),
    path("users/", people_api.UserList.as_view()),
    path("users/<username:username>/", people_api.UserDetail.as_view()),
    path("users/<username:username>/link/", people_api.Invitation.as_view()),
    path("users/<username:username>/tokens/", account_api.UserTokenList.as_view()),
    path("service-accounts/", people_api.ServiceAccountList.as_view()),
    path("teams/", people_api.TeamList.as_view()),
    path("teams/<int:id>/", people_api.TeamDetail.as_view()),
    path("grants/", people_api.GrantList.as_view()),
    path("grants/<int:id>/", people_api.GrantDetail.as_view()),
    path(f"{CLUSTER}namespaces/<name:namespace>/members/", people_api.MemberList.as_view()),
    path("audit/", audit_api.AuditList.as_view()),
    path("audit/export/", audit_api.AuditExport.as_view(), name="audit-export"),
]
