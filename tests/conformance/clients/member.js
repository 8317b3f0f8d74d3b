// A member of a group, on kafkajs. It prints each value that it reads, and leaves on SIGTERM.
//
// Usage: node member.js ADDRESS GROUP TOPIC
const { Kafka, logLevel } = require("kafkajs");

const PACE_MS = 100;

async function main([address, groupId, topic]) {
  const retry = { initialRetryTime: PACE_MS, maxRetryTime: 5 * PACE_MS };
  const kafka = new Kafka({
    brokers: [address],
    retry,
    logLevel: logLevel.WARN,
    logCreator: () => (entry) => console.error(entry.log),
  });
  const consumer = kafka.consumer({
    groupId,
    retry,
    heartbeatInterval: PACE_MS,
    maxWaitTimeInMs: PACE_MS,
  });
  process.on("SIGTERM", () => consumer.disconnect().then(() => process.exit(0)));
  await consumer.connect();
  await consumer.subscribe({ topics: [topic], fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => console.log(String(message.value)) });
}

main(process.argv.slice(2));
