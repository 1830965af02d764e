# One image serves the scheduler and the webhook. constraints.txt was resolved for this version of Python.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
# pip compiles the bytecode now, which a read-only container could not do later.
RUN python -m venv /opt/moorage \
 && /opt/moorage/bin/pip install --no-cache-dir --constraint constraints.txt '.[ldap]' \
 && /opt/moorage/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/moorage /opt/moorage
ENV PATH=/opt/moorage/bin:$PATH PYTHONUNBUFFERED=1
# The kubelet passes on only the user's number, and the runtime falls back to group 0 for a user that is not listed.
RUN echo 'moorage:x:65532:65532::/nonexistent:/sbin/nologin' >> /etc/passwd && echo 'moorage:x:65532:' >> /etc/group
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 9080 9089
ENTRYPOINT ["moorage"]
CMD ["run", "--listen=:9080"]
