#include "dataplane/net/dpdk/stack.h"

#include "common/memory.h"
#include "dataplane/net/dpdk/send_queue.h"

struct stack *stack_new(const struct stack_options *options)
{
    require(options->longest_chain >= 1 && options->longest_chain <= STACK_LONGEST_CHAIN);
    struct stack *stack = memory_isolated(sizeof *stack);
    stack->options = *options;
    tcp_init(stack);
    return stack;
}

void stack_free(struct stack *stack)
{
    stack_flush(stack, stack->now_ns);
    tcp_release(stack);
    ethernet_transmit(stack);
    ethernet_release(&stack->ethernet);
    free(stack);
}

void stack_input(struct stack *stack, struct rte_mbuf **frames, int count, uint64_t now_ns)
{
    stack->now_ns = greatest(stack->now_ns, now_ns);
    for (int i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        struct ipv4_packet packet;
        if (ethernet_input(stack, frame) && ipv4_parse(stack, frame, &packet)) {
            if (packet.protocol == IPPROTO_TCP)
                tcp_input(stack, &packet, &frame);
            else if (packet.protocol == IPPROTO_ICMP)
                ipv4_take_icmp(stack, &packet);
        }
        rte_pktmbuf_free(frame);
    }
}

int stack_flush(struct stack *stack, uint64_t now_ns)
{
    stack->now_ns = greatest(stack->now_ns, now_ns);
    ethernet_attend(stack);
    tcp_flush(stack);
    send_queue_close_loan(stack);
    return ethernet_transmit(stack);
}
