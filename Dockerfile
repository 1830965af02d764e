# One image serves the scheduler and the webhook. constraints.txt was resolved for this version of Python.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN command -v strip || { apt-get update && apt-get install --yes --no-install-recommends binutils; }
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/moorage \
 && /opt/moorage/bin/pip install --no-cache-dir --no-compile --constraint constraints.txt '.[ldap,postgresql]' \
 && /opt/moorage/bin/pip uninstall --yes pip setuptools
# Leave out what Moorage never loads: Kubernetes' generated clients, CEL's other extensions, tests, stubs and symbols.
# The wheels of NumPy and psycopg have patched libraries, which strip can break.
RUN cd /opt/moorage/lib/python*/site-packages \
 && rm -r kubernetes/aio kubernetes/client/api kubernetes/client/models/v[0-9]* \
 && for file in cel_expr_python/ext/*.so; do grep -qrw "$(basename "${file%%.*}")" moorage || rm -f "$file"; done \
 && find . \( -name tests -o -name __pycache__ -o -name '*.pyi' -o -name '*.pyx' -o -name '*.[ch]' \) -prune -exec rm -r {} + \
 && find . -name '*.so' ! -path './numpy*' ! -path './psycopg*' -exec strip --strip-unneeded {} +

FROM ${BASE}
COPY --from=build /opt/moorage /opt/moorage
ENV PATH=/opt/moorage/bin:$PATH PYTHONUNBUFFERED=1
# A read-only container cannot save bytecode. This saves it for the modules in use, and fails if one was left out above.
RUN python -c 'import moorage.admission.server, moorage.kube.official_loader, moorage.service.scheduler' \
 && python -c 'import ldap3, moorage.history.reader, moorage.history.writer, psycopg' \
 && moorage --help > /dev/null \
 && python -m compileall -q /opt/moorage/lib/python*/site-packages/moorage
# The kubelet passes on only the user's number, and the runtime falls back to group 0 for a user that is not listed.
RUN echo 'moorage:x:65532:65532::/nonexistent:/sbin/nologin' >> /etc/passwd && echo 'moorage:x:65532:' >> /etc/group
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 9080 9089
ENTRYPOINT ["moorage"]
CMD ["run", "--listen=:9080"]
