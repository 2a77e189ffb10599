//! The log, the health endpoints and the metrics. No label comes from a tenant.

use std::convert::Infallible;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use k8s_openapi::jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use super::status::Reason;
use crate::base::printable::printable;
use crate::base::reason;

const TIMEOUT: Duration = Duration::from_secs(10);

pub fn log(message: &str) {
    let line = format!("{} {}\n", Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ"), printable(message));
    // There is nowhere else to say that this failed.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

pub struct Observer {
    registry: Registry,
    is_ready: AtomicBool,
    leader: Gauge,
    turns: Family<[(&'static str, String); 1], Counter>,
    renders: Histogram,
}

impl Observer {
    pub async fn serve(address: SocketAddr) -> Result<Arc<Self>, String> {
        let (leader, turns, renders) =
            (Gauge::default(), Family::default(), Histogram::new(exponential_buckets(0.002, 4.0, 7)));
        let mut registry = Registry::with_prefix("bootdata");
        registry.register("leader", "Whether this replica reconciles", leader.clone());
        registry.register("reconciles", "Turns of a config, by how they ended", turns.clone());
        registry.register("render_seconds", "The time to render a spec, its sources included", renders.clone());
        let observer = Arc::new(Self { registry, is_ready: AtomicBool::new(false), leader, turns, renders });

        let listener = TcpListener::bind(address)
            .await
            .map_err(|error| format!("cannot listen on {address}: {}", reason(&error)))?;
        log(&format!("listening on {}", listener.local_addr().unwrap_or(address)));
        tokio::spawn(Arc::clone(&observer).accept(listener));
        Ok(observer)
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Most likely there is no file descriptor left, for now.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let observer = Arc::clone(&self);
            let service = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(observer.answer(request.uri().path())))
            });
            let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
            tokio::spawn(tokio::time::timeout(TIMEOUT, connection));
        }
    }

    fn answer(&self, path: &str) -> Response<String> {
        let mut response = Response::new(String::new());
        match path {
            "/readyz" if !self.is_ready.load(Ordering::Relaxed) => {
                *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE
            }
            "/healthz" | "/readyz" => response.body_mut().push_str("ok\n"),
            "/metrics" if prometheus_client::encoding::text::encode(response.body_mut(), &self.registry).is_ok() => {
                let media_type =
                    header::HeaderValue::from_static("application/openmetrics-text; version=1.0.0; charset=utf-8");
                response.headers_mut().insert(header::CONTENT_TYPE, media_type);
            }
            _ => *response.status_mut() = StatusCode::NOT_FOUND,
        }
        response
    }

    /// A replica that waits for the lease is ready too, or a rolling update could not go on.
    pub fn set_ready(&self) {
        self.is_ready.store(true, Ordering::Relaxed);
    }

    pub fn set_leading(&self) {
        self.leader.set(1);
    }

    pub fn count_turn(&self, obstacle: Option<Reason>) {
        self.turns.get_or_create(&[("result", obstacle.map_or("Done".to_owned(), |reason| reason.to_string()))]).inc();
    }

    pub fn count_render(&self, time: Duration) {
        self.renders.observe(time.as_secs_f64());
    }
}
