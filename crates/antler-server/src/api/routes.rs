//! Registers each route together with its OpenAPI description, so that the two cannot diverge.

use axum::Router;
use axum::handler::Handler;
use axum::routing::{MethodRouter, on};
use utoipa::openapi::OpenApi;
use utoipa_axum::PathItemExt;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use crate::App;

/// A router that, unlike an [`OpenApiRouter`], builds the descriptions only on demand. They take megabytes, and most
/// servers never serve them.
#[derive(Default)]
pub(crate) struct Routes {
    router: Router<App>,
    descriptions: Vec<Describe>,
}

type Describe = fn() -> UtoipaMethodRouter<App>;

/// Builds [`Routes`] from handlers. Each handler's `#[utoipa::path]` gives its method and path.
macro_rules! routes {
    ($($handler:ident),+ $(,)?) => {
        pastey::paste! {
            $crate::api::Routes::default()
                $(.documented::<[<__path_ $handler>], _>($handler, || utoipa_axum::routes!($handler)))+
        }
    };
}
pub(crate) use routes;

impl Routes {
    pub(crate) fn documented<P: utoipa::Path, T: 'static>(
        mut self,
        handler: impl Handler<T, App>,
        describe: Describe,
    ) -> Self {
        self.descriptions.push(describe);
        let add = |routes: Self, method: &_| {
            routes.undocumented(&P::path(), on(PathItemExt::to_method_filter(method), handler.clone()))
        };
        P::methods().iter().fold(self, add)
    }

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
            .fold(OpenApiRouter::new(), |all, describe| all.routes(describe()))
            .into_openapi()
    }

    pub(crate) fn into_router(self) -> Router<App> {
        self.router
    }
}
