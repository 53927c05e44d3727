FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# .git comes too: Go reads the version from it.
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/glassbox ./cmd/glassbox \
    && mkdir /out/home

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/glassbox /usr/local/bin/glassbox
COPY LICENSE NOTICE /usr/share/doc/glassbox/
# A new volume takes this folder's owner.
COPY --from=build --chown=65532:65532 /out/home /var/lib/glassbox
USER 65532:65532
ENV GLASSBOX_HOME=/var/lib/glassbox
VOLUME /var/lib/glassbox
EXPOSE 8710
ENTRYPOINT ["glassbox"]
CMD ["serve", "--listen", "0.0.0.0:8710"]
