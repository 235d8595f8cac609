"""A reference, a paraphrase and a false near copy, in eleven languages. All are model-written."""

TRIPLES = [
    (
        "Mağaza pazar günleri kapalıdır.",
        "Dükkân pazarları açık değildir.",
        "Mağaza pazar günleri açıktır.",
    ),
    ("Ali dün okula gitti.", "Ali dün okuldaydı.", "Ali dün okula gitmedi."),
    ("Tren on dakika gecikti.", "Tren on dakika geç geldi.", "Tren on saat gecikti."),
    ("Kitap çok pahalıydı.", "Kitabın fiyatı çok yüksekti.", "Kitap çok ucuzdu."),
    (
        "Поезд отправляется в семь утра.",
        "Отправление поезда в семь часов утра.",
        "Поезд отправляется в семь вечера.",
    ),
    ("Врач запретил ему курить.", "Доктор не разрешил ему курить.", "Врач разрешил ему курить."),
    ("Цены выросли вдвое.", "Цены удвоились.", "Цены упали вдвое."),
    ("Анна продала дом брату.", "Брат купил у Анны дом.", "Анна купила дом у брата."),
    (
        "Das Museum ist montags geschlossen.",
        "Am Montag hat das Museum zu.",
        "Das Museum ist montags geöffnet.",
    ),
    (
        "Der Zug hatte eine Stunde Verspätung.",
        "Der Zug kam eine Stunde zu spät.",
        "Der Zug kam eine Stunde zu früh.",
    ),
    (
        "Sie hat die Prüfung bestanden.",
        "Sie war in der Prüfung erfolgreich.",
        "Sie hat die Prüfung nicht bestanden.",
    ),
    (
        "Die Miete ist stark gestiegen.",
        "Die Miete ist viel teurer geworden.",
        "Die Miete ist stark gesunken.",
    ),
    (
        "Le vol a été annulé à cause de la neige.",
        "La neige a entraîné l'annulation du vol.",
        "Le vol a été maintenu malgré la neige.",
    ),
    (
        "Il a refusé notre offre.",
        "Il n'a pas accepté notre proposition.",
        "Il a accepté notre offre.",
    ),
    (
        "La réunion dure deux heures.",
        "La durée de la réunion est de deux heures.",
        "La réunion dure deux jours.",
    ),
    (
        "Marie est plus âgée que son frère.",
        "Le frère de Marie est plus jeune qu'elle.",
        "Marie est plus jeune que son frère.",
    ),
    (
        "La tienda abre a las nueve.",
        "El comercio abre sus puertas a las nueve.",
        "La tienda cierra a las nueve.",
    ),
    (
        "El equipo perdió el partido.",
        "El equipo fue derrotado en el encuentro.",
        "El equipo ganó el partido.",
    ),
    ("Está prohibido fumar aquí.", "Aquí no se permite fumar.", "Está permitido fumar aquí."),
    (
        "El paquete llegó ayer por la tarde.",
        "Ayer por la tarde se recibió el paquete.",
        "El paquete no llegó ayer por la tarde.",
    ),
    ("这家商店周日不营业。", "这家店星期天关门。", "这家商店周日营业。"),
    ("他昨天买了三本书。", "昨天他购买了三本书。", "他昨天买了五本书。"),
    ("会议因为下雨取消了。", "由于下雨，会议没有举行。", "会议在雨中照常举行。"),
    ("这种药对儿童是安全的。", "儿童可以安全地服用这种药。", "这种药对儿童是危险的。"),
    ("電車は十分遅れました。", "電車が十分遅く着きました。", "電車は時間通りに着きました。"),
    ("彼女は試験に合格した。", "彼女は試験に受かった。", "彼女は試験に落ちた。"),
    (
        "Il negozio è chiuso per ferie.",
        "Il negozio non è aperto a causa delle ferie.",
        "Il negozio è aperto durante le ferie.",
    ),
    (
        "Ho dimenticato le chiavi a casa.",
        "Ho lasciato le chiavi a casa per sbaglio.",
        "Non ho dimenticato le chiavi a casa.",
    ),
    (
        "A ponte foi construída em dois anos.",
        "A construção da ponte levou dois anos.",
        "A ponte foi construída em dez anos.",
    ),
    ("Ele não gosta de café.", "Café não lhe agrada.", "Ele gosta muito de café."),
    (
        "Pociąg przyjechał punktualnie.",
        "Pociąg nie miał opóźnienia.",
        "Pociąg przyjechał z opóźnieniem.",
    ),
    (
        "Firma zatrudniła nowych pracowników.",
        "Przedsiębiorstwo przyjęło nowych ludzi do pracy.",
        "Firma zwolniła nowych pracowników.",
    ),
    (
        "Harga beras naik bulan ini.",
        "Bulan ini beras menjadi lebih mahal.",
        "Harga beras turun bulan ini.",
    ),
    (
        "Dia tidak datang ke pesta itu.",
        "Dia absen dari pesta tersebut.",
        "Dia datang ke pesta itu.",
    ),
    ("المتجر مغلق يوم الجمعة.", "المتجر لا يفتح يوم الجمعة.", "المتجر مفتوح يوم الجمعة."),
    ("فاز الفريق بالمباراة.", "انتصر الفريق في المباراة.", "خسر الفريق المباراة."),
]
