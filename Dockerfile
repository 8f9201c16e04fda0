# One Node for both stages: the build leaves V8's compiled code, which serves only the Node that made it.
FROM node:24.19.0-bookworm-slim AS base

FROM base AS build
WORKDIR /source
COPY package.json package-lock.json ./
# chdb is 540 MB that the build does not use. Scripts are off since "prepare" builds, and the source is not here yet.
RUN npm pkg delete devDependencies.chdb peerDependencies && npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm pack

# The package as it is published, with the lock file's dependencies.
WORKDIR /opt/trueup
RUN tar -xzf /source/trueup-*.tgz --strip-components=1 && cp /source/package-lock.json . \
  && npm ci --omit=dev --ignore-scripts --no-audit --no-fund

FROM base
COPY --from=build /opt/trueup /opt/trueup
RUN ln -s /opt/trueup/dist/cli/main.js /usr/local/bin/trueup && install -d -o 1000 -g 1000 /data
# The base image's user "node", by number so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /data
EXPOSE 9464
ENTRYPOINT ["trueup"]
CMD ["run"]
