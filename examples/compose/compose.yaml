# Kafka, the Python webhook app and its sidecar.
services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"

  # Creates the topics, writes the orders and exits.
  orders:
    image: apache/kafka:4.4.0
    depends_on: [kafka]
    working_dir: /opt/kafka/bin
    volumes: [../orders.jsonl:/orders.jsonl:ro]
    command:
      - sh
      - -ec
      - |
        for topic in orders orders.dead; do
          ./kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic "$$topic" --partitions 3
        done
        ./kafka-console-producer.sh --bootstrap-server kafka:9092 --topic orders </orders.jsonl

  app:
    image: python:3.11-slim
    volumes: [../webhook-python:/app:ro]
    environment:
      ORDERS_DATABASE: /tmp/orders.db
    command: [sh, -ec, "pip install -q -r /app/requirements.txt; exec python /app/app.py"]

  sidecar:
    build: ../..
    # The two share a loopback interface, as the containers of a pod do.
    network_mode: service:app
    # Compose therefore stops the sidecar first, which drains into the app.
    depends_on: [kafka, app]
    stop_grace_period: 30s
    command:
      - run
      - --brokers=kafka:9092
      - --group=shop
      - --topic=orders
      - --start=earliest
      - --dead-letter-topic=orders.dead
      - --webhook=http://127.0.0.1:8080/events
