//! A stand-in for any store on loopback, for what the real ones cannot be made to do: deny, throttle, hang and count.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::Sandbox;

#[derive(Clone)]
#[cfg_attr(not(feature = "secretsmanager"), allow(dead_code))]
pub struct Request {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
}

pub struct Stub {
    pub address: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Stub {
    /// `answer` gives a status and a body, or nothing to leave the connection hanging.
    pub fn start(answer: impl Fn(&Request) -> Option<(u16, String)> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stub = Self { address: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, answer) = (Arc::clone(&stub.requests), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (requests, answer) = (Arc::clone(&requests), Arc::clone(&answer));
                std::thread::spawn(move || {
                    let request = read_request(&stream);
                    requests.lock().unwrap().push(request.clone());
                    let _ = match answer(&request) {
                        Some((status, body)) => write!(
                            stream,
                            "HTTP/1.1 {status} X\r\nconnection: close\r\nlocation: /elsewhere\r\ncontent-length: \
                             {}\r\n\r\n{body}",
                            body.len()
                        ),
                        None => stream.read_to_end(&mut Vec::new()).map(drop),
                    };
                });
            }
        });
        stub
    }

    pub fn sandbox(&self) -> Sandbox {
        Sandbox::new()
            .env("AWS_ENDPOINT_URL", &self.address)
            .env("VAULT_ADDR", &self.address)
            .env("VAULT_TOKEN", "token")
            .kubeconfig(&self.address, None, "token", "default")
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    Request { head, body: serde_json::from_slice(&body).unwrap_or_default() }
}
