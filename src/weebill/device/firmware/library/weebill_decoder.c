/* Frames to events, by the rules of `weebill.inference.events`. Tables restate them for the
 * network's int8 outputs, so that no decision hangs on rounding. */
#include "weebill_parts.h"

enum { BOX_START, BOX_END, BOX_LOW, BOX_HIGH, BOX_VALUES };

static int64_t clipped(int64_t value, int64_t lowest, int64_t highest) {
    if (value > highest) value = highest;
    return value < lowest ? lowest : value;
}

/* How many samples a box moves the edge of its frame. */
static int32_t shift_of(int8_t output) {
    const float samples = (float)(output - WEEBILL_OUTPUT_ZERO_POINT) * WEEBILL_BOX_SAMPLES;
    return (int32_t)(samples + (samples < 0 ? -0.5f : 0.5f));
}

static void set_band(weebill_event *event, const weebill_call *call) {
    const float low = weebill_hertz[call->low + 128], high = weebill_hertz[call->high + 128];
    event->low = low < WEEBILL_TOP_BAND_HERTZ ? low : WEEBILL_TOP_BAND_HERTZ;
    const float one_band_up = event->low * WEEBILL_BAND_RATIO + WEEBILL_BAND_STEP_HERTZ;
    event->high = high > one_band_up ? high : one_band_up;
}

/* The call's last frame is the one that ends at `decoder->now`. */
static void close_call(weebill_decoder *decoder, int label, const weebill_callbacks *callbacks) {
    weebill_call *call = &decoder->calls[label];
    call->open = false;
    if (call->peak < weebill_thresholds[label] || !callbacks->on_event) return;

    const int64_t start = clipped(call->start, 0, decoder->length - WEEBILL_SHORTEST);
    const int64_t end = clipped(decoder->now + shift_of(call->end), start + WEEBILL_SHORTEST,
                                INT64_MAX);
    weebill_event event = {
        .start = (uint64_t)start,
        .end = (uint64_t)clipped(end, 0, decoder->length),
        .score = weebill_score(call->peak),
        .label = (uint32_t)label,
    };
    if (weebill_banded[label]) set_band(&event, call);
    callbacks->on_event(callbacks->user, &event);
}

static const int8_t *box_of(const int8_t *frame, int label) {
    const int8_t *boxes = frame + WEEBILL_LABELS;
#if WEEBILL_VOTING
    (void)label;
    const int8_t *votes = boxes + BOX_VALUES * WEEBILL_BOX_SLOTS;
    int slot = 0;
    for (int other = 1; other < WEEBILL_BOX_SLOTS; other++) {
        if (votes[other] > votes[slot]) slot = other;
    }
    return boxes + BOX_VALUES * slot;
#else
    return boxes + BOX_VALUES * (label % WEEBILL_BOX_SLOTS);
#endif
}

static void follow(weebill_call *call, int64_t now, int8_t logit, const int8_t *box) {
    const bool opens = logit > (call->open ? weebill_restarts_over[call->opening + 128]
                                           : call->previous);
    if (opens) {
        call->open = true;
        call->opening = logit;
        call->start = now + shift_of(box[BOX_START]);
    }
    if (!call->open) return;
    call->end = box[BOX_END];
    if (opens || logit > call->peak) {
        call->peak = logit;
        call->low = box[BOX_LOW];
        call->high = box[BOX_HIGH];
    }
}

void weebill_decoder_reset(weebill_decoder *decoder) {
    decoder->now = 0;
    decoder->length = INT64_MAX;
    for (int label = 0; label < WEEBILL_LABELS; label++) {
        decoder->calls[label].open = false;
        decoder->calls[label].previous = INT16_MIN;
    }
}

void weebill_decoder_step(weebill_decoder *decoder, const int8_t *frame,
                          const weebill_callbacks *callbacks) {
    for (int label = 0; label < WEEBILL_LABELS; label++) {
        weebill_call *call = &decoder->calls[label];
        const int logit = frame[label];
        if (call->open && logit < weebill_closes_under[call->peak + 128]) {
            close_call(decoder, label, callbacks);
        }
        if (logit >= WEEBILL_FAINTEST) {
            follow(call, decoder->now, (int8_t)logit, box_of(frame, label));
        }
        call->previous = (int16_t)logit;
    }
    decoder->now += WEEBILL_FRAME_SAMPLES;
}

void weebill_decoder_flush(weebill_decoder *decoder, const weebill_callbacks *callbacks) {
    for (int label = 0; label < WEEBILL_LABELS; label++) {
        if (decoder->calls[label].open) close_call(decoder, label, callbacks);
    }
}
