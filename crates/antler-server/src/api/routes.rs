//! Registers each route together with its OpenAPI description, so that the two cannot diverge.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::handler::Handler;
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, on};
use futures::future::BoxFuture;
use utoipa::openapi::{HttpMethod, OpenApi};

use crate::App;

/// A router with the OpenAPI descriptions of its routes. The descriptions are built only on demand, because they take
/// megabytes, and most servers never serve them.
#[derive(Default)]
pub(crate) struct Routes {
    router: Router<App>,
    descriptions: Vec<fn() -> OpenApi>,
}

/// Builds [`Routes`] from handlers. Each handler's `#[utoipa::path]` gives its method and path.
macro_rules! routes {
    ($($handler:ident),+ $(,)?) => {{
        #[derive(utoipa::OpenApi)]
        #[openapi(paths($($handler),+))]
        struct Description;

        // `#[utoipa::path]` generates a type named `__path_<handler>`, which implements `utoipa::Path`.
        pastey::paste! {
            $crate::api::Routes::described_by(<Description as utoipa::OpenApi>::openapi)
                $(.documented::<[<__path_ $handler>], _>($handler))+
        }
    }};
}
pub(crate) use routes;

type ResponseFuture = BoxFuture<'static, Response>;

/// A handler whose type is erased, so that axum's routing code is compiled once, and not for every handler.
#[derive(Clone)]
struct BoxedHandler(Arc<dyn Fn(Request, App) -> ResponseFuture + Send + Sync>);

impl Handler<(), App> for BoxedHandler {
    type Future = ResponseFuture;

    fn call(self, request: Request, app: App) -> ResponseFuture {
        self.0(request, app)
    }
}

impl Routes {
    pub(crate) fn described_by(describe: fn() -> OpenApi) -> Self {
        Self {
            router: Router::new(),
            descriptions: vec![describe],
        }
    }

    pub(crate) fn documented<P: utoipa::Path, T>(self, handler: impl Handler<T, App, Future = ResponseFuture>) -> Self {
        let handler = BoxedHandler(Arc::new(move |request, app| handler.clone().call(request, app)));
        self.with_handler(&P::path(), &P::methods(), &handler)
    }

    fn with_handler(self, path: &str, methods: &[HttpMethod], handler: &BoxedHandler) -> Self {
        methods.iter().fold(self, |routes, method| {
            routes.undocumented(path, on(method_filter(method), handler.clone()))
        })
    }

    /// Adds a route to the router, and nothing to the OpenAPI descriptions. [`Self::documented`] uses this method too,
    /// because [`Self::described_by`] has already added the descriptions of its routes.
    pub(crate) fn undocumented(self, path: &str, methods: MethodRouter<App>) -> Self {
        Self {
            router: self.router.route(path, methods),
            ..self
        }
    }

    pub(crate) fn merge(mut self, other: Self) -> Self {
        self.descriptions.extend(other.descriptions);
        Self {
            router: self.router.merge(other.router),
            ..self
        }
    }

    pub(super) fn into_openapi(self) -> OpenApi {
        self.descriptions
            .iter()
            .fold(OpenApi::default(), |all, describe| all.merge_from(describe()))
    }

    pub(crate) fn into_router(self) -> Router<App> {
        self.router
    }
}

fn method_filter(method: &HttpMethod) -> MethodFilter {
    match method {
        HttpMethod::Get => MethodFilter::GET,
        HttpMethod::Post => MethodFilter::POST,
        HttpMethod::Put => MethodFilter::PUT,
        HttpMethod::Patch => MethodFilter::PATCH,
        HttpMethod::Delete => MethodFilter::DELETE,
        HttpMethod::Head => MethodFilter::HEAD,
        HttpMethod::Options => MethodFilter::OPTIONS,
        HttpMethod::Trace => MethodFilter::TRACE,
    }
}
