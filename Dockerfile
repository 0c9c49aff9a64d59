FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /kraal ./cmd/kraal

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends \
      ca-certificates curl fonts-dejavu-core jq nodejs pandoc poppler-utils unzip zip \
      python3 python3-bs4 python3-defusedxml python3-docx python3-lxml python3-matplotlib python3-openpyxl \
      python3-pandas python3-pil python3-pypdf python3-reportlab python3-requests python3-xlsxwriter python3-yaml \
    && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home kraal \
    && install --directory --owner kraal --mode 0700 /data /keys /keys/nats /keys/kraal /keys/kraal/node /keys/kraal/worker /keys/kraal/admin
COPY --from=build /kraal /usr/local/bin/kraal
USER kraal
ENV KRAAL_DATA=/data
WORKDIR /home/kraal
CMD ["kraal", "serve"]
