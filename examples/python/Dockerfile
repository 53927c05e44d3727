ARG BASE=python:3.13-slim
FROM ${BASE}

# The SHA-256 of postage.py. Receipts pin it, so it must change whenever the tool's behaviour does.
ARG SOURCE_SHA256
LABEL org.glassbox.capability.protocol=glassbox.isolated-capability.v1
LABEL org.glassbox.capability.source-sha256=${SOURCE_SHA256}
# The SHA-256 of the schema {}.
LABEL org.glassbox.capability.schema-sha256=44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a

COPY postage.py /app/postage.py
ENTRYPOINT ["python3", "-I", "/app/postage.py"]
