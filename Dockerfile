# Any image with Node.js 20.19 or later and npm will do.
ARG BASE_IMAGE=docker.io/library/node:24-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY src ./src
RUN npm run build
# Only types are imported from this client, and with what it needs it would be most of the modules.
RUN npm uninstall @kubernetes/client-node --omit=dev --ignore-scripts --no-audit --no-fund

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="Chaperone" org.opencontainers.image.licenses="Apache-2.0"
ENV NODE_ENV=production
WORKDIR /app
COPY package.json LICENSE ./
COPY --from=build /app/node_modules ./node_modules
COPY --from=build /app/dist ./dist
# Numeric, so that the kubelet can check runAsNonRoot. The files stay root's: the server writes none.
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["node", "dist/cli.js"]
CMD ["serve"]
