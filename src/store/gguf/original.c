#include "store/gguf/original.h"

#include "core/text.h"
#include "store/gguf/header.h"
#include "store/gguf/reader.h"

#include <string.h>

typedef enum { UNCHANGED, TRANSPOSED, QUERY_ROWS, KEY_ROWS } conversion;

/* A name without its last part, which is .weight or .bias. A '#' stands for the number of a layer. */
typedef struct {
    const char *converted;
    const char *original;
    conversion change;
} translation;

static const translation llama_names[] = {
    {"token_embd", "embed_tokens", UNCHANGED},
    {"output_norm", "norm", UNCHANGED},
    {"output", "lm_head", UNCHANGED},
    {"blk.#.attn_norm", "layers.#.input_layernorm", UNCHANGED},
    {"blk.#.attn_q", "layers.#.self_attn.q_proj", QUERY_ROWS},
    {"blk.#.attn_k", "layers.#.self_attn.k_proj", KEY_ROWS},
    {"blk.#.attn_v", "layers.#.self_attn.v_proj", UNCHANGED},
    {"blk.#.attn_q_norm", "layers.#.self_attn.q_norm", UNCHANGED},
    {"blk.#.attn_k_norm", "layers.#.self_attn.k_norm", UNCHANGED},
    {"blk.#.attn_output", "layers.#.self_attn.o_proj", UNCHANGED},
    {"blk.#.ffn_norm", "layers.#.post_attention_layernorm", UNCHANGED},
    {"blk.#.ffn_gate", "layers.#.mlp.gate_proj", UNCHANGED},
    {"blk.#.ffn_up", "layers.#.mlp.up_proj", UNCHANGED},
    {"blk.#.ffn_down", "layers.#.mlp.down_proj", UNCHANGED},
    {0},
};

static const translation gpt2_names[] = {
    {"token_embd", "wte", UNCHANGED},
    {"position_embd", "wpe", UNCHANGED},
    {"output_norm", "ln_f", UNCHANGED},
    {"output", "lm_head", UNCHANGED},
    {"blk.#.attn_norm", "h.#.ln_1", UNCHANGED},
    {"blk.#.attn_qkv", "h.#.attn.c_attn", TRANSPOSED},
    {"blk.#.attn_output", "h.#.attn.c_proj", TRANSPOSED},
    {"blk.#.ffn_norm", "h.#.ln_2", UNCHANGED},
    {"blk.#.ffn_up", "h.#.mlp.c_fc", TRANSPOSED},
    {"blk.#.ffn_down", "h.#.mlp.c_proj", TRANSPOSED},
    {0},
};

typedef struct {
    const char *name;
    const translation *names;
    bool interleaves_rows;
} architecture;

static const architecture architectures[] = {
    {"llama", llama_names, true},
    {"qwen2", llama_names, false},
    {"qwen3", llama_names, false},
    {"gpt2", gpt2_names, false},
};

static const char *const prefixes[] = {"model.", "transformer.", ""};

enum { NAME_SIZE = 256 };

/* Returns whether a name fits a translation, and gives the original's name without its prefix. */
static bool translate(const char *name, const translation *rule, char translated[NAME_SIZE]) {
    const char *layer = "";
    size_t layer_length = 0;
    for (const char *wanted = rule->converted; *wanted; wanted++) {
        if (*wanted == '#') {
            layer = name;
            layer_length = strspn(name, "0123456789");
            name += layer_length;
        } else if (*wanted == *name) {
            name++;
        } else {
            return false;
        }
    }

    const int before_layer = (int)strcspn(rule->original, "#");
    const char *after_layer = rule->original[before_layer] ? rule->original + before_layer + 1 : "";
    translated[0] = '\0';
    sec_append(translated, NAME_SIZE, "%.*s%.*s%s%s", before_layer, rule->original, (int)layer_length, layer,
               after_layer, name);
    return name[0] == '.';
}

static const sec_entry *find_with_any_prefix(const sec_file *original, const char *name) {
    for (int k = 0; k < SEC_COUNT(prefixes); k++) {
        char whole[2 * NAME_SIZE];
        SEC_PRINT(whole, "%s%s", prefixes[k], name);
        const sec_entry *found = sec_file_find(original, whole);
        if (found) return found;
    }
    return NULL;
}

static int64_t count_heads(const sec_file *file, conversion change) {
    int64_t heads = 0;
    const bool has_own =
        change == KEY_ROWS && sec_parse_integer(sec_gguf_metadata(file, "llama.attention.head_count_kv"), &heads);
    return has_own || sec_parse_integer(sec_gguf_metadata(file, "llama.attention.head_count"), &heads) ? heads : 0;
}

static int undo(sec_file *file, const sec_file *metadata, const architecture *model, conversion change,
                sec_entry *entry) {
    sec_gguf_tensor *tensor = entry->origin;
    if (!tensor || entry->rank == 0 || entry->count == 0 || change == UNCHANGED) return 0;

    if (change != TRANSPOSED) {
        const int64_t heads = model->interleaves_rows ? count_heads(metadata, change) : 0;
        const bool has_whole_heads = heads > 0 && entry->shape[0] % heads == 0 && entry->shape[0] / heads % 2 == 0;
        if (has_whole_heads) tensor->rotary_rows = entry->shape[0] / heads;
        return 0;
    }
    if (entry->rank != 2) return 0;

    int64_t *shape = SEC_NEW(&file->pool, int64_t, 2);
    if (!shape) return SEC_FAILED;
    shape[0] = entry->shape[1];
    shape[1] = entry->shape[0];
    for (sec_entry *same = entry; same; same = (sec_entry *)same->inner) {
        same->shape = shape;
        same->is_column_major = true;
    }
    return 0;
}

static int match_entry(sec_file *file, const sec_file *metadata, const architecture *model, const sec_file *original,
                       sec_entry *entry, int64_t *renamed) {
    for (const translation *rule = model->names; rule->converted; rule++) {
        char name[NAME_SIZE];
        const sec_entry *found = translate(entry->name, rule, name) ? find_with_any_prefix(original, name) : NULL;
        if (!found) continue;

        entry->name = sec_pool_print(&file->pool, "%s", found->name);
        if (!entry->name) return SEC_FAILED;

        *renamed += 1;
        return undo(file, metadata, model, rule->change, entry);
    }
    return 0;
}

int sec_gguf_match_original(sec_file *file, const sec_file *original, int64_t *renamed) {
    if (file->dialect != &sec_gguf_format || original->dialect == &sec_gguf_format) return 0;

    const sec_file *metadata = file;
    while (metadata->entry->inner) metadata = metadata->entry->part;

    for (int k = 0; k < SEC_COUNT(architectures); k++) {
        const architecture *model = &architectures[k];
        if (strcmp(sec_gguf_metadata(metadata, "general.architecture"), model->name) != 0) continue;

        for (sec_entry *entry = file->entry + 1; entry < file->entry + file->entries; entry++)
            if (!sec_file_find(original, entry->name))
                SEC_TRY(match_entry(file, metadata, model, original, entry, renamed));
    }
    return sec_file_sort(file);
}
