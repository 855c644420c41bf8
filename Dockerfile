FROM python:3.13-slim-trixie

# pg_dump and pg_restore, for backups. Their major version must be at least the server's.
# libseccomp, for the sandbox.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libseccomp2 postgresql-client-17 \
    && rm -rf /var/lib/apt/lists/*

COPY requirements/image.txt /tmp/requirements.txt
RUN pip install --no-cache-dir --no-deps --requirement /tmp/requirements.txt
RUN --mount=target=/source pip install --no-cache-dir --no-deps /source

RUN useradd --uid 10001 --create-home mrweb && install -d -o mrweb -g mrweb -m 700 /data
USER 10001
WORKDIR /home/mrweb
ENV MRWEB_DATA=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
CMD ["mrweb", "serve", "--host", "0.0.0.0"]
