# One image for the API and the workers.
FROM python:3.11-slim-bookworm

# For names in reports that are written in other scripts.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 10001 raterlens \
    && install --directory --owner raterlens --mode 700 /data /scratch /cache

COPY requirements.txt /source/
RUN pip install --no-cache-dir --requirement /source/requirements.txt
COPY . /source
RUN pip install --no-cache-dir --no-deps /source

USER 10001
WORKDIR /home/raterlens
ENV RATERLENS_DATA_DIR=/data RATERLENS_CACHE_DIR=/cache

# The models are compiled for the processor that builds the image. On another kind, a worker notices and
# compiles them again when it starts, so build the image where it will run.
RUN raterlens compile

EXPOSE 8000
CMD ["raterlens", "serve", "--host", "0.0.0.0"]
