#include "hdf5/relink.h"

#include "hdf5/attribute.h"

struct removed_link {
    const char *path;
    haddr_t address; /* undefined for an external link */
    H5T_cset_t character_set;
};

struct link_order {
    const char *group;
    haddr_t address;
    text_list names;
};

/* Notes the order of the link's group before anything in it changes. */
static status remember_order(relinker *links, const char *link) {
    const char *group = path_folder(links->owner, link);
    TRY_ALLOC(group);
    H5_SCOPED id = H5Gopen2(links->output, group, H5P_DEFAULT);
    H5_WRITE(id, group);
    H5_SCOPED creation = H5Gget_create_plist(id);
    unsigned tracked = 0;
    H5_WRITE(H5Pget_link_creation_order(creation, &tracked), group);
    const haddr_t address = h5_address(id);
    for (size_t i = 0; i < links->order_count; i++)
        tracked = tracked && links->orders[i].address != address;
    if (!tracked)
        return STATUS_OK;
    TRY(POOL_EXTEND(links->owner, links->orders, links->order_count));
    struct link_order *order = &links->orders[links->order_count++];
    *order = (struct link_order){group, address, {0}};
    return group_link_names(links->owner, links->output, group, &order->names);
}

static status replace_external_group(relinker *links, const char *link, const H5L_info_t *info) {
    const char *file = NULL, *object = NULL;
    TRY(link_target(links->owner, links->output, link, info, &file, &object));
    if (!object)
        return fail(STATUS_BAD_INPUT, "cannot write through the link %s; add --only", link);
    text_list members;
    TRY(group_link_names(links->owner, links->original->id, link, &members));
    TRY(remember_order(links, link));
    H5_WRITE(H5Ldelete(links->output, link, H5P_DEFAULT), link);
    H5_SCOPED naming = h5_link_creation(link);
    H5_SCOPED group = H5Gcreate2(links->output, link, naming, H5P_DEFAULT, H5P_DEFAULT);
    H5_WRITE(group, link);
    H5_SCOPED old = H5Gopen2(links->original->id, link, H5P_DEFAULT);
    TRY(attributes_copy(old, group, false, (const char *[]){NULL}));
    for (size_t i = 0; i < members.count; i++) {
        const char *target = pool_format(links->owner, "%s/%s", object, members.items[i]);
        TRY_ALLOC(target);
        H5_SCOPED member_naming = h5_link_creation(members.items[i]);
        H5_WRITE(H5Lcreate_external(file, target, group, members.items[i], member_naming, H5P_DEFAULT), link);
    }
    return STATUS_OK;
}

status relink_make_local(relinker *links, const char *link) {
    for (const char *slash = strchr(link + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *prefix = pool_format(links->owner, "%.*s", (int)(slash - link), link);
        TRY_ALLOC(prefix);
        const htri_t exists = H5Lexists(links->output, prefix, H5P_DEFAULT);
        H5_WRITE(exists, prefix);
        if (!exists)
            break;
        H5L_info_t info;
        H5_WRITE(H5Lget_info(links->output, prefix, &info, H5P_DEFAULT), prefix);
        if (info.type != H5L_TYPE_HARD)
            TRY(replace_external_group(links, prefix, &info));
    }
    return STATUS_OK;
}

static status plan_link_removal(relinker *links, const char *path, haddr_t address,
                                H5T_cset_t character_set) {
    TRY_ALLOC(path);
    TRY(POOL_EXTEND(links->owner, links->links, links->link_count));
    links->links[links->link_count++] = (struct removed_link){path, address, character_set};
    return STATUS_OK;
}

status relink_plan_removal(relinker *links, const location *place) {
    if (place->external) {
        TRY(relink_make_local(links, place->link));
        return plan_link_removal(links, place->link, HADDR_UNDEF, H5T_CSET_ASCII);
    }
    move_list *moves = &links->moves;
    TRY(POOL_EXTEND(links->owner, moves->items, moves->count));
    moves->items[moves->count++] = (move){.from = place->address};
    return STATUS_OK;
}

static herr_t plan_hard_link(hid_t root, const char *name, const H5L_info_t *info, void *context) {
    (void)root;
    relinker *links = context;
    if (info->type != H5L_TYPE_HARD || !move_find(&links->moves, info->u.address))
        return 0;
    return plan_link_removal(links, pool_format(links->owner, "/%s", name), info->u.address, info->cset) !=
           STATUS_OK;
}

status relink_remove(relinker *links) {
    const herr_t listed =
        links->moves.count ? H5Lvisit(links->output, H5_INDEX_NAME, H5_ITER_INC, plan_hard_link, links) : 0;
    H5_READ(listed, "its groups");
    if (listed > 0)
        return STATUS_FAILED;
    for (size_t i = 0; i < links->link_count; i++) {
        TRY(remember_order(links, links->links[i].path));
        H5_WRITE(H5Ldelete(links->output, links->links[i].path, H5P_DEFAULT), links->links[i].path);
    }
    return STATUS_OK;
}

void relink_note_new(relinker *links, const location *place, hid_t object) {
    for (size_t i = 0; i < links->moves.count; i++)
        if (links->moves.items[i].from == place->address)
            links->moves.items[i] = (move){place->address, h5_address(object), place->link};
}

/* A link that is moved counts as newly created, so moving each away and back sets their order. */
static status restore_order(relinker *links, const struct link_order *order) {
    H5_SCOPED group = H5Gopen2(links->output, order->group, H5P_DEFAULT);
    const char *aside = "rowsort";
    while (text_list_has(&order->names, aside))
        TRY_ALLOC(aside = pool_format(links->owner, "%s_", aside));
    for (size_t i = 0; i < order->names.count; i++) {
        const char *name = order->names.items[i];
        H5L_info_t info;
        H5_WRITE(H5Lget_info(group, name, &info, H5P_DEFAULT), name);
        H5_SCOPED naming = H5Pcreate(H5P_LINK_CREATE);
        H5_WRITE(H5Pset_char_encoding(naming, info.cset), name);
        H5_WRITE(H5Lmove(group, name, group, aside, naming, H5P_DEFAULT), name);
        H5_WRITE(H5Lmove(group, aside, group, name, naming, H5P_DEFAULT), name);
    }
    return STATUS_OK;
}

status relink_finish(relinker *links) {
    for (size_t i = 0; i < links->link_count; i++) {
        const char *path = links->links[i].path;
        if (H5Lexists(links->output, path, H5P_DEFAULT) > 0)
            continue;
        const move *moved = move_find(&links->moves, links->links[i].address);
        H5_SCOPED naming = h5_link_creation(path);
        H5_WRITE(H5Pset_char_encoding(naming, links->links[i].character_set), path);
        H5_WRITE(H5Lcreate_hard(links->output, moved->path, links->output, path, naming, H5P_DEFAULT), path);
    }
    for (size_t i = 0; i < links->order_count; i++)
        TRY(restore_order(links, &links->orders[i]));
    return references_patch(links->output, links->original->id, &links->moves);
}
