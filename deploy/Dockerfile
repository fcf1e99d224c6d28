# In a clone: docker build --file deploy/Dockerfile --tag dbnotify .
# See docs/operations.md.
ARG NODE_VERSION=24

# The full image has the compiler that better-sqlite3 needs where it finds no binary.
FROM node:${NODE_VERSION}-bookworm AS build
WORKDIR /build
COPY . .
RUN npm ci --include=dev --no-audit --no-fund
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:${NODE_VERSION}-bookworm-slim
COPY --from=build /build/package.json /opt/dbnotify/package.json
COPY --from=build /build/LICENSE /opt/dbnotify/LICENSE
COPY --from=build /build/node_modules /opt/dbnotify/node_modules
COPY --from=build /build/dist /opt/dbnotify/dist
RUN install -d -o 1000 -g 1000 -m 0700 /var/lib/dbnotify
# The user "node", by number so that Kubernetes can tell that it is not root.
USER 1000:1000
VOLUME /var/lib/dbnotify
# /healthz also fails while a database or a broker is down, which a restart does not mend.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:8383/readyz').then((reply) => process.exit(reply.ok ? 0 : 1), () => process.exit(1))"]
ENTRYPOINT ["node", "/opt/dbnotify/dist/bin/dbnotify.js"]
# The host must own its state folder, and a volume's top folder may be root's.
CMD ["run", "--config", "/etc/dbnotify", "--state", "/var/lib/dbnotify/state"]
