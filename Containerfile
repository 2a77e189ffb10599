# The Cluster API controller: podman build --tag bootdata:v0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --profile dist --features controller

FROM debian:bookworm-slim
# The clients of the secret stores need the public roots.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/dist/bootdata /usr/local/bin/
USER 65532
ENTRYPOINT ["bootdata"]
CMD ["capi", "controller"]
