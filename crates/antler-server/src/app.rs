//! Assembles the routes and middleware, and serves them.

use std::sync::Arc;

use antler_accounts::Accounts;
use antler_agent::Services;
use antler_config::AppConfig;
use antler_protocol::Owner;
use antler_runtime::Runtime;
use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::IntoResponse;
use tokio::net::TcpListener;
use tower::util::option_layer;
use tower_http::catch_panic::CatchPanicLayer;

use crate::auth::{self, Authenticator, Caller, Verifier};
use crate::connection::{self, Timeouts};
use crate::error::ApiError;
use crate::project::web::{self, WebApp};
use crate::request_counts::{self, RequestCounts};
use crate::{Access, access, api, console, gateway, preview, project, request_log};

/// Where DeerFlow's frontend expects the LangGraph API, which is also served at the root.
const PREFIX: &str = "/api/langgraph";
/// The prefix under which the proxy of DeerFlow's August 2026 web app forwards LangGraph API requests.
const SHORT_PREFIX: &str = "/api";

/// Strips [`PREFIX`] or [`SHORT_PREFIX`] from a route.
pub(crate) fn without_prefix(route: &str) -> &str {
    let unprefixed = route.strip_prefix(PREFIX).or_else(|| route.strip_prefix(SHORT_PREFIX));
    unprefixed.unwrap_or(route)
}

/// The server's shared state. Handlers reach it only through a [`Caller`], which is scoped to one owner's data.
#[derive(Clone)]
pub struct App {
    runtime: Runtime,
    services: Services,
    accounts: Accounts,
    token_verifier: Arc<Verifier>,
}

impl App {
    pub fn new(runtime: Runtime, services: Services, accounts: Accounts) -> Self {
        Self {
            runtime,
            services,
            accounts,
            token_verifier: Arc::default(),
        }
    }

    pub(crate) fn token_verifier(&self) -> &Verifier {
        &self.token_verifier
    }

    pub(crate) fn accounts(&self) -> &Accounts {
        &self.accounts
    }

    pub(crate) fn for_owner(&self, owner: Owner) -> Caller {
        Caller::new(self.runtime.for_owner(owner), self.services.clone())
    }

    pub(crate) fn config(&self) -> Arc<AppConfig> {
        self.runtime.config()
    }

    /// Whether clients must authenticate, because `config.yaml` has an `auth` section or the project has auth handlers.
    pub(crate) fn has_authentication(&self) -> bool {
        self.runtime.host().project().auth.is_some() || self.config().auth.is_some()
    }

    pub(crate) async fn ping(&self) -> Result<(), ApiError> {
        Ok(self.runtime.ping().await?)
    }
}

/// Serves until `shutdown`, and then until the open requests are answered.
pub fn serve(
    listener: TcpListener,
    app: App,
    access: Access,
    shutdown: impl Future<Output = ()>,
) -> impl Future<Output = ()> {
    let host = app.runtime.host().clone();
    let routes = router(app, access);
    // Python workers call the API through the SDK's `get_client()`. Their requests go to the same routes.
    let loopback = routes.clone();
    host.serve("loopback", move |call, request| {
        project::loopback::serve(loopback.clone(), call, request)
    });
    connection::serve(listener, routes, Timeouts::default(), shutdown)
}

fn router(app: App, access: Access) -> Router {
    let api = api::routes().into_router();
    let host = app.runtime.host();
    let web_app = if host.project().app.is_some() {
        Some(WebApp::new(host.clone()))
    } else {
        None
    };
    let identify = || from_fn_with_state(app.runtime.clone(), project::auth::identify);
    let outer_layers = (
        from_fn(request_log::log_request),
        from_fn_with_state(RequestCounts::default(), request_counts::count),
    );
    let catch_panic = CatchPanicLayer::custom(|_| ApiError::internal("the request's handler panicked").into_response());
    // A preview request is authenticated by the token in its URL, so it skips the checks of origin and credentials.
    let previews = preview::routes()
        .with_state(app.clone())
        .layer((outer_layers.clone(), catch_panic));
    // The middleware, outermost first. It is added as a single layer, because axum boxes each layer for every route,
    // and clones the inner layers for every request.
    let layers = (
        outer_layers,
        from_fn_with_state((access.allowed.clone(), app.clone()), access::check_host_and_origin),
        access.cors,
        catch_panic,
        option_layer(
            web_app
                .clone()
                .map(|web_app| from_fn_with_state(web_app, web::before_auth)),
        ),
        option_layer(host.project().is_in_use().then(identify)),
        from_fn_with_state(
            Arc::new(Authenticator::new(app.clone(), access.allowed)),
            auth::authenticate,
        ),
        option_layer(web_app.map(|web_app| from_fn_with_state(web_app, web::after_auth))),
    );
    Router::new()
        .nest(PREFIX, api.clone())
        .nest(SHORT_PREFIX, api.clone())
        .merge(api)
        .merge(gateway::routes().into_router())
        .merge(auth::routes().into_router())
        .merge(console::routes())
        .fallback(async |uri: Uri| ApiError::not_found(format!("There is no route {}", uri.path())))
        .method_not_allowed_fallback(async |method: Method| {
            ApiError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                format!("This route does not take {method}"),
            )
        })
        .with_state(app)
        .layer(layers)
        .merge(previews)
}
