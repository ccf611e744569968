FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json tsconfig.types.json ./
COPY scripts scripts
COPY packages packages
COPY local-server local-server
COPY relay relay
RUN npm ci --ignore-scripts && npm run build && npm prune --omit=dev --omit=optional --ignore-scripts

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN chmod 755 dist/bus.cjs \
  && ln -s /app/dist/bus.cjs /usr/local/bin/bus \
  && install -d -o node -g node -m 700 /data
USER node
VOLUME /data
EXPOSE 7420
ENTRYPOINT ["bus"]
CMD ["--help"]
